#include "replay/order.h"

struct milestone {
	u64 position, serial;
};

static void push(struct reels *reels, struct queue *queue, struct milestone milestone)
{
	queue_append(queue, &milestone, sizeof(milestone));
	reels->bytes += sizeof(milestone);
}

static void pop(struct reels *reels, struct queue *queue)
{
	queue_consume(queue, sizeof(struct milestone));
	reels->bytes -= sizeof(struct milestone);
}

/* An empty queue's lies beyond everything. */
static struct milestone front(const struct queue *queue)
{
	return queue_size(queue) ? *(const struct milestone *)queue_front(queue)
				 : (struct milestone){ UINT64_MAX, UINT64_MAX };
}

void order_note_entry(struct reels *reels, struct reel *reel, u64 position, u64 serial)
{
	push(reels, &reel->entries, (struct milestone){ position, serial });
}

void order_note_records(struct reels *reels, struct reel *reel, u64 serial)
{
	push(reels, &reel->unchecked, (struct milestone){ reel->whole, serial });
}

void order_move_gates(struct reels *reels)
{
	u64 oldest = UINT64_MAX, second_oldest = UINT64_MAX;
	struct reel *reel;

	LIST_FOREACH (reel, &reels->all, link) {
		while (queue_size(&reel->unchecked) &&
		       front(&reel->unchecked).position <= reel->checked)
			pop(reels, &reel->unchecked);
		u64 serial = front(&reel->unchecked).serial;

		second_oldest = smaller(second_oldest, larger(oldest, serial));
		oldest = smaller(oldest, serial);
	}
	LIST_FOREACH (reel, &reels->all, link) {
		u64 others = front(&reel->unchecked).serial == oldest ? second_oldest : oldest;

		while (front(&reel->entries).serial < others)
			pop(reels, &reel->entries);
		reel->gate = front(&reel->entries).position;
	}
}

void order_open_gates(struct reels *reels)
{
	struct reel *reel;

	LIST_FOREACH (reel, &reels->all, link)
		while (queue_size(&reel->entries))
			pop(reels, &reel->entries);
}
