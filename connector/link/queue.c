#include "connector/link/queue.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"

/* Enough for a whole ring, so that only a rare, huge message costs an allocation each time. */
#define CAPACITY_KEPT (4 * MIB)

u8 *queue_reserve(struct queue *queue, size_t size)
{
	size_t held = queue_size(queue);

	/* Moving no more than has been consumed keeps the cost for each byte constant. */
	if (queue->capacity - queue->end < size && queue->start && queue->start >= held) {
		memmove(queue->bytes, queue_front(queue), held);
		queue->start = 0;
		queue->end = held;
	}
	if (queue->capacity - queue->end < size) {
		queue->capacity = larger(queue->end + size, queue->capacity + queue->capacity / 2);
		queue->bytes = must(realloc(queue->bytes, queue->capacity));
	}
	return queue->bytes + queue->end;
}

void queue_append(struct queue *queue, const void *bytes, size_t size)
{
	if (!size)
		return;
	memcpy(queue_reserve(queue, size), bytes, size);
	queue->end += size;
}

void queue_consume(struct queue *queue, size_t size)
{
	queue->start += size;
	if (queue->start < queue->end)
		return;
	queue->start = queue->end = 0;
	if (queue->capacity > CAPACITY_KEPT)
		queue_clear(queue);
}

void queue_clear(struct queue *queue)
{
	free(queue->bytes);
	*queue = (struct queue){ 0 };
}
