#include "connector/pump/clerk.h"

#include <limits.h>
#include <search.h>
#include <string.h>
#include <sys/socket.h>

#include "base/cleanup.h"
#include "base/compare.h"
#include "base/error.h"
#include "base/order.h"
#include "connector/pump/far-ends.h"
#include "proto/annex.pb-c.h"
#include "proto/guide.h"
#include "proto/record.h"
#include "proto/table.h"
#include "proto/window.h"

/* A larger record goes through the ring in pieces, and only its header is read. */
#define WHOLE_RECORD_MAX (RING_SIZE / 2)

#define ROLE(name) DMVX__SIGHTING__ROLE__##name

/* What a row's calls mean for the ledger, if they have no guide. */
enum deed {
	DEED_NONE,
	DEED_WAIT,
	DEED_OUTPUT,
	DEED_CLOSE,
	DEED_CLOSE_RANGE,
	DEED_CREATE,
};

struct clerk {
	u32 stream;
	struct ledger *ledger;
	u64 position; /* Of the record in hand, or of the next. */
	bool lost;
	u32 waiter; /* One more than the task whose wait was the last item, or 0. */
	u32 task_room;
	struct far_ends **tables; /* For each task. */

	/* The record in hand. */
	const u8 *ring;
	struct record record;
	struct far_ends *table;
};

static u8 deeds[ROW_COUNT];

/* A child's is here from when its parent names its stream, which is before that is opened. */
static void *clerks;

_Static_assert(offsetof(struct clerk, stream) == 0, "a stream serves as a key");

static enum deed deed_of(const struct row *row)
{
	u8 first = row->args[0].kind, second = row->args[1].kind;

	if (row->hook == HOOK_CLOSE || row->hook == HOOK_DUP_TO)
		return DEED_CLOSE;
	if (row->hook == HOOK_CLOSE_RANGE)
		return DEED_CLOSE_RANGE;
	if (row->flags & ROW_NEW_FD)
		return DEED_CREATE;
	if (first == ARG_FD && ((second >= ARG_DATA_IN && second <= ARG_MMSG_IN) ||
				(second == ARG_FD && row->flags & ROW_COPIES)))
		return DEED_OUTPUT;
	if (!(row->flags & ROW_BLOCKS) || row->flags & (ROW_CLOCK | ROW_PSEUDO))
		return DEED_NONE;
	/* Reading a file or sending a signal is part of the work in hand. */
	return second == ARG_EPOLL_EVENTS || (first != ARG_FD && first != ARG_PID) ? DEED_WAIT
										   : DEED_NONE;
}

static void append(struct ledger *ledger, const u8 *from, u64 size)
{
	u64 at = ledger->byte_count % LEDGER_BYTES, first = smaller(size, LEDGER_BYTES - at);

	/* First, so that a reader can tell which old bytes it may no longer trust. */
	store_release(&ledger->byte_count, ledger->byte_count + size);
	__atomic_thread_fence(__ATOMIC_RELEASE);
	memcpy(ledger->bytes + at, from, first);
	if (first < size)
		memcpy(ledger->bytes, from + first, size - first);
}

static struct ledger_item *item_begin(struct clerk *clerk, enum item_kind kind)
{
	struct ledger *ledger = clerk->ledger;
	struct ledger_item *item = &ledger->items[ledger->item_count % LEDGER_ITEMS];

	clerk->waiter = 0;
	*item = (struct ledger_item){ .position = clerk->position,
				      .bytes_at = ledger->byte_count,
				      .stream = clerk->stream,
				      .table = clerk->table->number,
				      .descriptor = clerk->record.descriptor,
				      .task = (u16)clerk->record.task,
				      .kind = (u8)kind };
	return item;
}

static void item_end(struct clerk *clerk)
{
	store_release(&clerk->ledger->item_count, clerk->ledger->item_count + 1);
}

static struct ledger_item *item_begin_at(struct clerk *clerk, enum item_kind kind,
					 const struct far_end *far_end)
{
	struct ledger_item *item = item_begin(clerk, kind);

	if (!far_end)
		return item;
	item->role = far_end->role;
	item->client = far_end->role == ROLE(CONNECTION) ? far_end->client : 0;
	if (kind != ITEM_OUTPUT) {
		item->name_size = far_end->name_size;
		append(clerk->ledger, far_end->name, far_end->name_size);
	}
	return item;
}

static const struct far_end *far_end_in_hand(const struct clerk *clerk)
{
	return far_ends_get(clerk->table, (u32)clerk->record.descriptor);
}

static void set_far_end(struct clerk *clerk, struct far_end *far_end)
{
	far_ends_set(clerk->table, (u32)clerk->record.descriptor, far_end);
}

static void note_wait(struct clerk *clerk)
{
	if (clerk->waiter == clerk->record.task + 1U)
		return;
	item_begin(clerk, ITEM_WAIT);
	item_end(clerk);
	clerk->waiter = clerk->record.task + 1;
}

static void note_output(struct clerk *clerk)
{
	const struct far_end *far_end = far_end_in_hand(clerk);

	if (far_end && (far_end->role == ROLE(CONNECTION) || far_end->role == ROLE(DATAGRAMS))) {
		item_begin_at(clerk, ITEM_OUTPUT, far_end);
		item_end(clerk);
	}
}

static void note_close(struct clerk *clerk)
{
	item_begin_at(clerk, ITEM_CLOSE, far_end_in_hand(clerk));
	item_end(clerk);
	set_far_end(clerk, NULL);
}

static void record_copy(const struct clerk *clerk, void *to, u64 at, u64 size)
{
	ring_copy(to, clerk->ring, RING_SIZE, clerk->position + at, size);
}

/* One message's parts. */
struct message_parts {
	const struct guide_part *first, *end;
};

static struct far_end *sender_of(const struct clerk *clerk, struct message_parts parts, u8 role)
{
	u8 name[sizeof(struct sockaddr_storage)];
	u64 size = 0;

	for (const struct guide_part *part = parts.first; part < parts.end; part++)
		if (part->kind == GUIDE_NAME && part->size <= sizeof(name))
			record_copy(clerk, name, part->at, size = part->size);
	return far_end_create(role, name, size);
}

static void keep_input(struct clerk *clerk, struct ledger_item *item, struct message_parts parts)
{
	u64 most = smaller(clerk->ledger->input_max, WHOLE_RECORD_MAX);

	for (const struct guide_part *part = parts.first; part < parts.end; part++) {
		if (part->kind != GUIDE_DATA)
			continue;
		u64 at = (clerk->position + part->at) % RING_SIZE;
		u64 size = smaller(part->size, most - item->kept);
		u64 first = smaller(size, RING_SIZE - at);

		append(clerk->ledger, clerk->ring + at, first);
		if (first < size)
			append(clerk->ledger, clerk->ring, size - first);
		item->kept += (u32)size;
		item->size += part->size;
	}
}

static void note_input(struct clerk *clerk, const struct far_end *from, struct message_parts parts)
{
	struct ledger_item *item = item_begin_at(clerk, ITEM_INPUT, from);

	/* Even a client that is not known must keep the blame from falling on an earlier one. */
	item->client = from ? from->client : client_number(NULL, 0);
	keep_input(clerk, item, parts);
	if (rows[clerk->record.row].args[1].kind != ARG_MMSG_OUT)
		item->size = (u32)clerk->record.result;
	item_end(clerk);
}

static void note_message(struct clerk *clerk, struct message_parts parts)
{
	const struct far_end *far_end = far_end_in_hand(clerk);
	bool is_datagram = far_end && far_end->role == ROLE(DATAGRAMS);
	AUTO_FREE struct far_end *sender =
		is_datagram ? sender_of(clerk, parts, ROLE(DATAGRAMS)) : NULL;

	note_input(clerk, sender ?: far_end, parts);
}

static void note_received(struct clerk *clerk, const struct guide_end *end,
			  const struct guide_part *parts)
{
	const struct far_end *far_end = far_end_in_hand(clerk);
	u8 role = far_end ? far_end->role : ROLE(CONNECTION);
	struct message_parts message = { parts, parts };

	if (!end->socket || (role != ROLE(CONNECTION) && role != ROLE(DATAGRAMS))) {
		note_wait(clerk);
		return;
	}
	if (role == ROLE(DATAGRAMS) && end->blocking)
		note_wait(clerk);
	for (; message.end < parts + end->parts; message.end++) {
		if (message.end->kind == GUIDE_MESSAGE) {
			note_message(clerk, message);
			message.first = message.end;
		}
	}
	note_message(clerk, message);
	if (end->incomplete && role == ROLE(DATAGRAMS))
		note_message(clerk, (struct message_parts){ parts, parts });
}

static void follow_guide(struct clerk *clerk)
{
	const struct record *record = &clerk->record;
	struct guide_part parts[GUIDE_PARTS_MAX];
	struct guide_end end = { .socket = true, .incomplete = true };
	u64 at = record->size - record->annex_size - sizeof(end);

	if (record->size <= WHOLE_RECORD_MAX)
		record_copy(clerk, &end, at, sizeof(end));
	end.parts = (u8)smaller(end.parts, GUIDE_PARTS_MAX);
	record_copy(clerk, parts, at - end.parts * sizeof(*parts), end.parts * sizeof(*parts));
	if (rows[record->row].hook != HOOK_ACCEPT) {
		note_received(clerk, &end, parts);
		return;
	}
	set_far_end(clerk, sender_of(clerk, (struct message_parts){ parts, parts + end.parts },
				     ROLE(CONNECTION)));
	item_begin_at(clerk, ITEM_ACCEPT, far_end_in_hand(clerk));
	item_end(clerk);
}

static struct far_ends **table_of(struct clerk *clerk, u32 task)
{
	if (task >= clerk->task_room) {
		clerk->tables =
			must(reallocarray(clerk->tables, task + 1, sizeof(struct far_ends *)));
		while (clerk->task_room <= task)
			clerk->tables[clerk->task_room++] = NULL;
	}
	return &clerk->tables[task];
}

static void give_table(struct clerk *clerk, u32 task, struct far_ends *table)
{
	struct far_ends **place = table_of(clerk, task);

	far_ends_release(*place);
	*place = table;
}

static struct clerk *clerk_of(struct ledger *ledger, u32 stream)
{
	struct clerk **found = tfind(&stream, &clerks, compare_u32);

	if (found)
		return *found;
	struct clerk *clerk = must(malloc(sizeof(*clerk)));

	*clerk = (struct clerk){ .stream = stream, .ledger = ledger };
	must(tsearch(clerk, &clerks, compare_u32));
	return clerk;
}

static void note_birth(struct clerk *clerk, u32 stream, u32 task)
{
	struct ledger_item *item = item_begin(clerk, ITEM_BIRTH);

	item->heir_stream = stream;
	item->heir_task = task;
	item_end(clerk);
}

static void note_child(struct clerk *clerk, const Dmvx__Child *child, bool is_thread)
{
	if (!child->has_slot && child->stream != clerk->stream) {
		give_table(clerk_of(clerk->ledger, child->stream), 0, far_ends_copy(clerk->table));
		note_birth(clerk, child->stream, 0);
	} else if (child->has_slot && child->slot < SLOT_COUNT &&
		   child->slot != clerk->record.task) {
		give_table(clerk, child->slot,
			   is_thread ? far_ends_share(clerk->table) : far_ends_copy(clerk->table));
		note_birth(clerk, clerk->stream, child->slot);
	}
}

/* The other stream has been read up to here, and has no record of the newcomer yet. */
static void note_join(struct clerk *clerk, const Dmvx__Join *join)
{
	if (join->slot >= SLOT_COUNT || join->stream == clerk->stream)
		return;
	give_table(clerk_of(clerk->ledger, join->stream), join->slot, far_ends_share(clerk->table));
	note_birth(clerk, join->stream, join->slot);
}

/* After an exec the leader's monitor sees every descriptor anew, so nothing is handed down. */
static void read_annex(struct clerk *clerk)
{
	u64 size = clerk->record.annex_size;
	AUTO_FREE u8 *bytes = must(malloc(size));

	record_copy(clerk, bytes, clerk->record.size - size, size);
	Dmvx__Annex *annex = dmvx__annex__unpack(NULL, size, bytes);

	if (!annex)
		return;
	const Dmvx__Sighting *seen = annex->sighting;

	if (seen && seen->has_role && seen->name.len <= PATH_MAX)
		set_far_end(clerk, far_end_create((u8)seen->role, seen->name.data, seen->name.len));
	if (annex->child)
		note_child(clerk, annex->child, seen && seen->thread);
	if (annex->join)
		note_join(clerk, annex->join);
	if (annex->image)
		note_birth(clerk, annex->image->stream, 0);
	dmvx__annex__free_unpacked(annex, NULL);
}

static void read_outcome(struct clerk *clerk, enum deed deed)
{
	const struct record *record = &clerk->record;

	if (deed == DEED_CREATE && record->result >= 0)
		set_far_end(clerk, NULL);
	if (record->annex_size && record->size <= WHOLE_RECORD_MAX)
		read_annex(clerk);
	if (record->flags & RECORD_GUIDED) {
		follow_guide(clerk);
	} else if (deed == DEED_WAIT) {
		note_wait(clerk);
	} else if (deed == DEED_CLOSE) {
		note_close(clerk);
	} else if (deed == DEED_CLOSE_RANGE) {
		item_begin(clerk, ITEM_CLOSE)->descriptor = ANY_DESCRIPTOR;
		item_end(clerk);
	}
}

static void read_record(struct clerk *clerk)
{
	const struct record *record = &clerk->record;
	enum deed deed = deeds[record->row];

	if (!deed && !record->annex_size && !(record->flags & RECORD_GUIDED))
		return;
	struct far_ends **table = table_of(clerk, record->task);

	clerk->table = *table = *table ?: far_ends_copy(NULL);
	if (record->type == RECORD_CALL || record->type == RECORD_RESULT)
		read_outcome(clerk, deed);
	else if (record->row == ROW_join && record->size <= WHOLE_RECORD_MAX && record->annex_size)
		read_annex(clerk);
	/* A divergence is found at whichever record holds the output. */
	if (record->type == RECORD_SIGNAL)
		note_wait(clerk);
	else if (deed == DEED_OUTPUT && record->type != RECORD_DEATH &&
		 (record->annex_size || !(record->flags & RECORD_OFFERED)))
		note_output(clerk);
}

static bool is_sound(const struct record *record)
{
	return record->size >= sizeof(*record) && record->row < ROW_COUNT &&
	       record->task < SLOT_COUNT && record->annex_size <= record->size - sizeof(*record);
}

bool clerk_read(struct clerk *clerk, const u8 *ring, u64 head)
{
	struct record *record = &clerk->record;

	clerk->ring = ring;
	while (!clerk->lost && clerk->position + sizeof(*record) <= head) {
		record_copy(clerk, record, 0, sizeof(*record));
		clerk->lost = !is_sound(record);
		if (!clerk->lost)
			read_record(clerk);
		clerk->position += ROUND_UP(record->size, RECORD_ALIGN);
	}
	return !clerk->lost;
}

struct clerk *clerk_start(struct ledger *ledger, u32 stream)
{
	static bool prepared;
	struct clerk *clerk = clerk_of(ledger, stream);

	for (unsigned row = 0; row < ROW_COUNT && !prepared; row++)
		deeds[row] = (u8)deed_of(&rows[row]);
	prepared = true;
	return clerk;
}

void clerk_stop(struct clerk *clerk)
{
	if (!clerk)
		return;
	tdelete(clerk, &clerks, compare_u32);
	while (clerk->task_room)
		far_ends_release(clerk->tables[--clerk->task_room]);
	free(clerk->tables);
	free(clerk);
}
