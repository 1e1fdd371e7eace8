/*
 * Breakpoints and watchpoints. They are put in when a task of the debugged process is resumed, and
 * taken out when it stops. So no child inherits one, and the monitor never runs into one.
 */
#include "replay/gdb/internal.h"

#define BREAKPOINTS_MAX 1024

static struct breakpoint {
	u64 address;
	u8 code[sizeof(machine.trap)];
	bool inserted;
} breakpoints[BREAKPOINTS_MAX];

static struct watchpoint watchpoints[WATCHES_MAX];
static unsigned breakpoint_count, watchpoint_count;

static struct breakpoint *breakpoint_at(u64 address)
{
	for (unsigned i = 0; i < breakpoint_count; i++)
		if (breakpoints[i].address == address)
			return &breakpoints[i];
	return NULL;
}

bool breakpoint_is_at(u64 address)
{
	return breakpoint_at(address);
}

bool breakpoint_set(struct task *task, u64 address, bool on)
{
	struct breakpoint *known = breakpoint_at(address), new = { .address = address };

	if (known && !on)
		*known = breakpoints[--breakpoint_count];
	if (known || !on)
		return true;
	if (breakpoint_count == BREAKPOINTS_MAX ||
	    !tracee_read(&task->tracee, new.code, address, machine.trap_size))
		return false;
	breakpoints[breakpoint_count++] = new;
	return true;
}

/* Reads its bytes anew, and returns whether they had changed. */
static bool refresh(struct task *task, struct watchpoint *point)
{
	u64 before = point->value;

	tracee_read(&task->tracee, &point->value, point->address, point->size);
	return point->value != before;
}

static void remove_watchpoint(const struct watchpoint *wanted)
{
	for (struct watchpoint *point = watchpoints; point < watchpoints + watchpoint_count;
	     point++) {
		if (point->address == wanted->address && point->size == wanted->size &&
		    point->reads == wanted->reads) {
			*point = watchpoints[--watchpoint_count];
			return;
		}
	}
}

/* A range takes one of the processor's watchpoints for each aligned part. */
bool watchpoint_set(struct task *task, u64 address, u64 size, bool reads, bool on)
{
	unsigned before = watchpoint_count;

	for (unsigned parts = 0; size && parts < machine.watches; parts++) {
		struct watchpoint part = { address, sizeof(u64), .reads = reads };

		while (address % part.size || part.size > size)
			part.size /= 2;
		if (on && watchpoint_count == machine.watches)
			break;
		refresh(task, &part);
		if (on)
			watchpoints[watchpoint_count++] = part;
		else
			remove_watchpoint(&part);
		address += part.size;
		size -= part.size;
	}
	if (on && size)
		watchpoint_count = before;
	return !size;
}

const struct watchpoint *watchpoint_changed(struct task *task)
{
	for (unsigned i = 0; i < watchpoint_count; i++)
		if (refresh(task, &watchpoints[i]))
			return &watchpoints[i];
	return NULL;
}

void points_forget(void)
{
	breakpoint_count = watchpoint_count = 0;
}

void points_insert(struct task *task)
{
	for (struct breakpoint *point = breakpoints; point < breakpoints + breakpoint_count;
	     point++)
		point->inserted = tracee_read(&task->tracee, point->code, point->address,
					      machine.trap_size) &&
				  tracee_write_code(&task->tracee, point->address, machine.trap,
						    machine.trap_size);
	if (watchpoint_count)
		machine_arm(task->tracee.tid, watchpoints, watchpoint_count);
}

/* The program may have unmapped the code meanwhile, or written over it. */
static void restore_code(struct task *task, const struct breakpoint *point)
{
	u8 now[sizeof(machine.trap)];

	if (point->inserted && tracee_read(&task->tracee, now, point->address, machine.trap_size) &&
	    !memcmp(now, machine.trap, machine.trap_size))
		tracee_write_code(&task->tracee, point->address, point->code, machine.trap_size);
}

const struct watchpoint *points_remove(struct task *task)
{
	for (unsigned i = 0; i < breakpoint_count; i++)
		restore_code(task, &breakpoints[i]);
	if (!watchpoint_count)
		return NULL;
	int hit = machine_hit(task->tracee.tid);

	machine_arm(task->tracee.tid, NULL, 0);
	for (unsigned i = 0; i < watchpoint_count; i++)
		refresh(task, &watchpoints[i]);
	return hit >= 0 && hit < (int)watchpoint_count ? &watchpoints[hit] : NULL;
}
