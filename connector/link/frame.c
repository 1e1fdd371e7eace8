#include "connector/link/frame.h"

#include <endian.h>
#include <string.h>

u8 *frame_add(struct queue *queue, enum frame_type type, u32 subject, size_t size)
{
	u32 header[] = { htole32(type), htole32(subject), htole32((u32)size) };
	u8 *bytes = queue_reserve(queue, FRAME_HEADER_SIZE + size);

	memcpy(bytes, header, FRAME_HEADER_SIZE);
	queue->end += FRAME_HEADER_SIZE + size;
	return bytes + FRAME_HEADER_SIZE;
}

void frame_put(struct queue *queue, enum frame_type type, u32 subject, const void *body,
	       size_t size)
{
	u8 *bytes = frame_add(queue, type, subject, size);

	if (size)
		memcpy(bytes, body, size);
}

bool frame_peek(const struct queue *queue, struct frame *frame)
{
	u32 header[3];

	*frame = (struct frame){ 0 };
	if (queue_size(queue) < FRAME_HEADER_SIZE)
		return false;
	memcpy(header, queue_front(queue), FRAME_HEADER_SIZE);
	frame->type = le32toh(header[0]);
	frame->subject = le32toh(header[1]);
	frame->size = le32toh(header[2]);
	frame->body = queue_front(queue) + FRAME_HEADER_SIZE;
	return frame->size <= queue_size(queue) - FRAME_HEADER_SIZE;
}

void frame_consume(struct queue *queue, const struct frame *frame)
{
	queue_consume(queue, FRAME_HEADER_SIZE + (size_t)frame->size);
}

void positions_put(u8 *bytes, struct positions positions)
{
	u64 words[] = { htole64(positions.ring), htole64(positions.kept) };

	memcpy(bytes, words, POSITIONS_SIZE);
}

struct positions positions_get(const u8 *bytes)
{
	u64 words[2];

	memcpy(words, bytes, POSITIONS_SIZE);
	return (struct positions){ le64toh(words[0]), le64toh(words[1]) };
}
