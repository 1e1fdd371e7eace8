/* Bytes waiting their turn, in one piece of memory. A zeroed queue is empty. For connector/. */
#pragma once

#include "base/types.h"

struct queue {
	u8 *bytes;
	size_t start, end, capacity;
};

static inline size_t queue_size(const struct queue *queue)
{
	return queue->end - queue->start;
}

static inline u8 *queue_front(const struct queue *queue)
{
	return queue->bytes + queue->start;
}

/* Room for that many bytes at the back. Whoever fills some of it adds their number to "end". */
u8 *queue_reserve(struct queue *queue, size_t size);

void queue_append(struct queue *queue, const void *bytes, size_t size);
void queue_consume(struct queue *queue, size_t size);

/* Empties the queue and releases its memory. */
void queue_clear(struct queue *queue);
