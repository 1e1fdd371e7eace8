#include "monitor/run/history.h"

#include "base/order.h"
#include "monitor/run/internal.h"

#define POLL_US 200

/* The connector may be some milliseconds behind, and the input that matters most is the last. */
static bool bring_up_to_date(struct ledger *shared, u32 stream)
{
	u64 polls = run_patience_ms() * 1000 / POLL_US;

	store_release(&shared->wanted, stream);
	connector_flush(peers_connector(), stream);
	while (load_acquire(&shared->wanted) && polls--)
		usleep(POLL_US);
	return !shared_swap(&shared->wanted, 0) && shared->complete;
}

struct history history_take(u32 stream)
{
	struct ledger *shared = connector_ledger(peers_connector());
	struct history history = { 0 };

	if (!shared || !group_find(stream) || !bring_up_to_date(shared, stream))
		return history;
	history.ledger = must(calloc(1, sizeof(*shared)));
	history.end = load_acquire(&shared->item_count);
	memcpy(history.ledger->items, shared->items,
	       smaller(history.end, LEDGER_ITEMS) * sizeof(*shared->items));
	memcpy(history.ledger->bytes, shared->bytes,
	       smaller(load_acquire(&shared->byte_count), LEDGER_BYTES));

	/* The connector went on meanwhile, over the oldest items, and may be writing one more. */
	full_fence();
	u64 items = larger(load_acquire(&shared->item_count), history.end) + 1;
	u64 bytes = load_acquire(&shared->byte_count);

	history.first = larger(items - smaller(items, LEDGER_ITEMS),
			       history.end - smaller(history.end, LEDGER_ITEMS));
	history.first_byte = bytes - smaller(bytes, LEDGER_BYTES);
	return history;
}

u8 *history_bytes(const struct history *history, const struct ledger_item *item)
{
	u64 size = (u64)item->name_size + item->kept;

	if (item->bytes_at < history->first_byte || size > LEDGER_BYTES)
		return NULL;
	u8 *bytes = must(calloc(size + 1, 1));

	ring_copy(bytes, history->ledger->bytes, LEDGER_BYTES, item->bytes_at, size);
	return bytes;
}

const struct ledger_item *retrace_next(struct retrace *retrace)
{
	struct task_place *place = &retrace->place;

	while (retrace->number > retrace->history->first) {
		const struct ledger_item *item = history_item(retrace->history, --retrace->number);
		bool is_earlier = item->stream != place->stream || item->position < place->position;

		if (item->kind == ITEM_BIRTH && is_earlier && item->heir_stream == place->stream &&
		    item->heir_task == place->task)
			*place = (struct task_place){ item->stream, item->task, item->position };
		else if (item->kind != ITEM_BIRTH && is_earlier && item->stream == place->stream)
			return item;
	}
	return NULL;
}
