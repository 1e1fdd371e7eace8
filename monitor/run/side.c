/* Adds what only a variant's own monitor can see to its side of a divergence. */
#include <limits.h>
#include <unistd.h>

#include "ipmon/saved.h"
#include "monitor/run/internal.h"
#include "report/side.h"

bool side_program_state(struct task *task, struct unwind_start *state)
{
	struct registers registers = task->tracee.site;
	struct saved_call saved;

	if (task->tracee.dead ||
	    (task->tracee.running && !registers_get(task->tracee.tid, &registers)))
		return false;
	bool in_ipmon = group_seats(task) && window_overlaps(registers_pc(&registers), 1);

	if (in_ipmon)
		memcpy(&saved, (u8 *)task->seat.slot + SLOT_SIZE - sizeof(saved), sizeof(saved));
	*state = registers_unwind(&registers, in_ipmon ? &saved : NULL);
	return true;
}

void side_set_backtrace(Dmvx__Side *side, struct task *task)
{
	struct unwind_start start;

	if (task && side_program_state(task, &start))
		backtrace_take(side, task->tracee.tid, &start);
}

void side_set_process(Dmvx__Side *side, const struct group *group, struct task *task)
{
	static char host[HOST_NAME_MAX + 1];

	gethostname(host, sizeof(host) - 1);
	side->host = host;
	side->n_backtrace = 0;
	if (!group)
		return;
	MESSAGE_SET(side, pid, task ? task->process->pid : group->last_pid);
	side->executable = task ? task->process->executable : group->last_executable;
}

/* Where the leader last made the side's call. */
void side_set_site(Dmvx__Side *side, struct task *task)
{
	if (side->has_row && side->row < ROW_COUNT)
		side->site =
			backtrace_locate(task->tracee.tid, task->seat.control->sites[side->row]);
}

int side_descriptor(const Dmvx__Side *side)
{
	struct reader entry = { .at = side->entry.data, .left = side->entry.len };
	bool has_one = side->has_row && side->row < ROW_COUNT && entry.left &&
		       rows[side->row].args[0].kind == ARG_FD;

	return has_one ? (int)get_number(&entry) : -1;
}

/* The call that the task is making, in the monitor or in ipmon. */
void side_set_current_call(Dmvx__Side *side, struct task *task)
{
	struct call *call = &task->call;
	struct saved_call saved;

	if (task->seat.slot->in_call) {
		memcpy(&saved, (u8 *)task->seat.slot + SLOT_SIZE - sizeof(saved), sizeof(saved));
		call_begin(call, &task->seat, saved.number, saved.registers);
	} else if (task->tracee.running || !task->tracee.at_call) {
		return;
	}
	task_encode_call(task);
	side_set_call(side, call->decoded.row, call->entry.start, call->entry.size);
}
