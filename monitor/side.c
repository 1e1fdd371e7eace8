#include "monitor/side.h"

#include <limits.h>
#include <unistd.h>

#include "ipmon/saved.h"
#include "report/divergence.h"

#define ENTRY_SHOWN_MAX (256 * KIB)

static ProtobufCBinaryData bytes_of(const u8 *bytes, u64 size)
{
	return (ProtobufCBinaryData){ size, (u8 *)bytes };
}

void side_set_call(Dmvx__Side *side, u32 row, const u8 *entry, u64 size)
{
	ANNEX_SET(side, row, row);
	ANNEX_SET(side, entry, bytes_of(entry, smaller(size, ENTRY_SHOWN_MAX)));
}

void side_set_data(Dmvx__Side *side, const u8 *bytes, u64 size)
{
	ANNEX_SET(side, data_size, size);
	if (bytes)
		ANNEX_SET(side, data, bytes_of(bytes, size));
}

static void cut_data(Dmvx__Side *side, u64 from, u64 size)
{
	from = smaller(from, side->data.len);
	ANNEX_SET(side, data_offset, side->data_offset + from);
	if (side->data.len)
		side->data = bytes_of(side->data.data + from, smaller(size, side->data.len - from));
}

/* Keeps what lies around the first difference, once both outputs are at hand. */
void side_trim_data(Dmvx__Side *leader, Dmvx__Side *follower, u64 most_alone)
{
	bool both = leader->has_data && follower->has_data;
	u64 same = 0, shared = both ? smaller(leader->data.len, follower->data.len) : 0;

	while (same < shared && leader->data.data[same] == follower->data.data[same])
		same++;
	u64 from = same - smaller(same, SIDE_DATA_MAX / 2);

	if (leader->has_data)
		cut_data(leader, from, both ? SIDE_DATA_MAX : most_alone);
	if (follower->has_data)
		cut_data(follower, from, both ? SIDE_DATA_MAX : most_alone);
}

static void set_backtrace(Dmvx__Side *side, struct task *task)
{
	struct registers registers = task->site;
	struct saved_call saved;

	if (task->dead || (task->running && !registers_get(task->tid, &registers)))
		return;
	bool in_ipmon = window_overlaps(registers_pc(&registers), 1);

	memcpy(&saved, (u8 *)task->seat.slot + SLOT_SIZE - sizeof(saved), sizeof(saved));
	struct unwind_start start = registers_unwind(&registers, in_ipmon ? &saved : NULL);

	backtrace_take(side, task->tid, &start);
}

void side_set_process(Dmvx__Side *side, const struct group *group, struct task *task)
{
	static char host[HOST_NAME_MAX + 1];

	gethostname(host, sizeof(host) - 1);
	side->host = host;
	side->n_backtrace = 0;
	if (!group)
		return;
	ANNEX_SET(side, pid, task ? task->process->pid : group->last_pid);
	side->executable = task ? task->process->executable : group->last_executable;
	if (task)
		set_backtrace(side, task);
}

/* The descriptor is looked up now. After an asynchronous call its number may have been reused. */
void side_set_leaders_call(Dmvx__Side *side, struct task *task, bool has_moved_on)
{
	struct reader entry = { .at = side->entry.data, .left = side->entry.len };

	if (!side->has_row || side->row >= ROW_COUNT || task->dead)
		return;
	if (has_moved_on)
		side->site = backtrace_locate(task->tid, task->seat.control->sites[side->row]);
	if (rows[side->row].args[0].kind == ARG_FD && entry.left)
		side->descriptor = descriptor_describe(task->process->pid, (int)get_number(&entry));
}

/* The call that the task is making, in the monitor or in ipmon. */
void side_set_current_call(Dmvx__Side *side, struct task *task)
{
	struct call *call = &task->call;
	struct saved_call saved;

	if (task->seat.slot->in_call) {
		memcpy(&saved, (u8 *)task->seat.slot + SLOT_SIZE - sizeof(saved), sizeof(saved));
		call_begin(call, &task->seat, saved.number, saved.registers);
	} else if (task->running || !task->at_call) {
		return;
	}
	carry_encode(task);
	side_set_call(side, call->decoded.row, call->entry.start, call->entry.size);
}
