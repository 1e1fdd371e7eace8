#include "connector/pump/transcript.h"

#include <endian.h>
#include <string.h>

/* About as often as a follower acknowledges a busy stream, so that receipts add few packets. */
#define RECEIPT_EVERY (256 * KIB)

void transcript_keep(struct transcript *transcript, const struct queue *outbox, size_t before)
{
	if (transcript->keeps)
		queue_append(&transcript->sent, queue_front(outbox) + before,
			     queue_size(outbox) - before);
}

static void give_receipt(struct transcript *transcript, struct queue *outbox)
{
	frame_put(outbox, FRAME_RECEIPT, 0, &(u64){ htole64(transcript->received) }, sizeof(u64));
	transcript->receipted = transcript->received;
}

void transcript_count(struct transcript *transcript, const struct frame *frame)
{
	if (transcript->counts)
		transcript->received += FRAME_HEADER_SIZE + frame->size;
}

void transcript_give_due_receipt(struct transcript *transcript, struct queue *outbox)
{
	if (transcript->received - transcript->receipted >= RECEIPT_EVERY)
		give_receipt(transcript, outbox);
}

void transcript_begin_link(struct transcript *transcript, struct queue *outbox)
{
	give_receipt(transcript, outbox);
	transcript->awaits_receipt = true;
}

const char *transcript_take_receipt(struct transcript *transcript, const struct frame *receipt,
				    struct queue *outbox)
{
	u64 count;

	if (!transcript->keeps || receipt->size != sizeof(count))
		return MALFORMED;
	memcpy(&count, receipt->body, sizeof(count));
	u64 news = le64toh(count) - transcript->confirmed;

	if (news > queue_size(&transcript->sent))
		return "gave a receipt for bytes out of turn";
	queue_consume(&transcript->sent, news);
	transcript->confirmed += news;
	if (transcript->awaits_receipt && queue_size(&transcript->sent))
		queue_append(outbox, queue_front(&transcript->sent), queue_size(&transcript->sent));
	transcript->awaits_receipt = false;
	return NULL;
}
