/* Whole records through the ring, in as many pieces as they need. */
#include <stdlib.h>

#include "monitor/flow/internal.h"

#define PIECE_MAX (RING_SIZE / 2UL)

/* No call returns more than 2 GiB. Memory is touched only as the bytes arrive. */
#define RECORD_SIZE_MAX (2 * GIB + 128 * MIB)

/* Twice the mappings that Linux allows. More are forged, and must not keep the monitor here. */
#define ASIDES_MAX (1U << 17)

/* The writer stands after the room for the header. */
struct writer record_start(struct task *task, u64 room, const Dmvx__Annex *annex)
{
	room += sizeof(struct record) + dmvx__annex__get_packed_size(annex) + RECORD_ALIGN;
	return (struct writer){ task_keep(task, malloc(room)), sizeof(struct record),
				.room = room };
}

void record_finish(struct task *task, struct writer *out, enum record_type type, u64 entry_size,
		   const Dmvx__Annex *annex)
{
	size_t annex_size = dmvx__annex__get_packed_size(annex);
	u8 *space = put_space(out, annex_size);

	if (space)
		dmvx__annex__pack(annex, space);
	record_seal(&task->call, out, type, entry_size, annex_size);
	if (out->failed)
		task_fail(task, "the arguments of %s changed while it was being made",
			  task->call.row->name);
}

void record_send(struct task *task, const struct writer *out)
{
	for (u64 done = 0, piece; done < out->size; done += piece) {
		piece = smaller(out->size - done, PIECE_MAX);
		memcpy(stream_reserve(&task->call, piece), out->start + done, piece);
		stream_commit(&task->call, piece);
	}
}

static bool copy_out(struct task *task, u8 *to, u64 size)
{
	for (u64 done = 0, piece; done < size; done += piece) {
		piece = smaller(size - done, PIECE_MAX);
		const u8 *from = stream_peek(&task->call, piece);

		if (!from)
			return false;
		memcpy(to + done, from, piece);
		stream_consume(&task->call, piece);
		if (done + piece < size)
			group_flush(task->process->group);
	}
	return true;
}

/* The leader takes its consumption for consent, so it stays in the ring until it has matched. */
static bool is_held_write(const struct task *task, const struct record *header)
{
	return header->type == RECORD_CALL && header->flags & RECORD_QUEUED &&
	       header->row < ROW_COUNT && plan_holds(task->seat.plan, header->row) &&
	       header->size <= PIECE_MAX;
}

static bool copy_and_leave(struct task *task, u8 *to, u64 size)
{
	const u8 *from = stream_peek(&task->call, size);

	return from && memcpy(to, from, size);
}

static bool parse(struct task *task, struct received *record)
{

	const struct record *header = &record->header;
	u64 sections = header->size - sizeof(*header);

	if (header->annex_size > sections)
		return false;
	record->body = (struct reader){ .at = record->bytes + sizeof(*header),
					.left = sections - header->annex_size };
	record->annex = task_unpack(task, &dmvx__annex__descriptor,
				    record->body.at + record->body.left, header->annex_size);
	return record->annex;
}

static bool raise_malformed(struct task *task)
{
	task_diverge(task, DMVX__DIVERGENCE__KIND__TAMPER,
		     "the leader's stream holds a malformed record");
	return false;
}

static bool receive_one(struct task *task, struct received *record)
{
	struct record *header = &record->header;

	if (!stream_await(&task->call, header))
		return false;
	record->position = group_position(task->process->group);
	/* The leader has made the call, and other threads may have run meanwhile. */
	if (header->type != RECORD_ENTRY)
		fetch_forget(&task->tracee.fetched);
	if (header->type == RECORD_DEATH) {
		process_doom(task->process);
		while (!task->tracee.dead)
			fiber_wait();
		return false;
	}
	if (header->type != RECORD_CONFIRM && header->size >= sizeof(*header) &&
	    header->size <= RECORD_SIZE_MAX) {
		u64 padded = ROUND_UP(header->size, RECORD_ALIGN);
		u8 *bytes = task_keep(task, malloc(padded));

		if (!(is_held_write(task, header) ? copy_and_leave : copy_out)(task, bytes, padded))
			return false;
		task->process->group->duties += header->type == RECORD_ENTRY;
		task->process->group->has_begun = true;
		/* The variant can write the ring, so the header that was judged is the one used. */
		record->bytes = memcpy(bytes, header, sizeof(*header));
		if (parse(task, record))
			return true;
	}
	return raise_malformed(task);
}

bool record_follow_aside(struct task *task)
{
	struct received record;

	if (!receive_one(task, &record))
		return false;
	return (is_aside(&record.header) && aside_follow(task, &record)) || raise_malformed(task);
}

bool record_receive(struct task *task, struct received *record)
{
	for (unsigned asides = 0; !task->tracee.dead && receive_one(task, record); asides++) {
		if (!is_aside(&record->header))
			return true;
		if (asides == ASIDES_MAX || !aside_follow(task, record))
			return raise_malformed(task);
	}
	return false;
}
