#include "report/backtrace.h"

#include <stdlib.h>
#include <sys/uio.h>

#include "base/error.h"
#include "report/modules.h"
#include "report/unwind.h"

struct walk {
	pid_t tid;
	struct unwind_start start;
	Dwfl *modules;
	Dmvx__Side *side; /* It gets described frames; or else only addresses are wanted. */
	u64 *addresses;
	unsigned room;
};

bool unwind_read(pid_t tid, u64 address, u64 *word)
{
	struct iovec local = { word, sizeof(*word) }, remote = { (void *)address, sizeof(*word) };

	return process_vm_readv(tid, &local, 1, &remote, 1, 0) == sizeof(*word);
}

static pid_t next_thread(Dwfl *modules, void *walk, void **thread)
{
	(void)modules;
	if (*thread)
		return 0;
	*thread = walk;
	return ((struct walk *)walk)->tid;
}

static bool read_memory(Dwfl *modules, Dwarf_Addr address, Dwarf_Word *word, void *walk)
{
	(void)modules;
	return unwind_read(((struct walk *)walk)->tid, address, word);
}

static bool set_registers(Dwfl_Thread *thread, void *walk)
{
	const struct unwind_start *start = &((struct walk *)walk)->start;

	if (!dwfl_thread_state_registers(thread, 0, start->count, start->registers))
		return false;
	dwfl_thread_state_register_pc(thread, start->pc);
	return true;
}

static const Dwfl_Thread_Callbacks task_access = {
	.next_thread = next_thread,
	.memory_read = read_memory,
	.set_initial_registers = set_registers,
};

static void add_frame(struct walk *walk, u64 address)
{
	walk->side->backtrace[walk->side->n_backtrace++] = modules_describe(walk->modules, address);
}

static int take_frame(Dwfl_Frame *frame, void *argument)
{
	struct walk *walk = argument;
	Dwarf_Addr pc;
	bool exact;

	if (!dwfl_frame_pc(frame, &pc, &exact))
		return DWARF_CB_ABORT;
	/* A return address may be in the next line or function. A wild one is shown as it is. */
	add_frame(walk, !exact && modules_find(walk->modules, pc - 1) ? pc - 1 : pc);
	return walk->side->n_backtrace < BACKTRACE_MAX ? DWARF_CB_OK : DWARF_CB_ABORT;
}

/* After a call through a bad pointer there is no unwind data, but the caller is still known. */
static void leave_wild_call(struct walk *walk)
{
	struct unwind_start caller = walk->start;

	if (modules_find(walk->modules, walk->start.pc) || !unwind_undo_call(walk->tid, &caller) ||
	    !modules_find(walk->modules, caller.pc))
		return;
	add_frame(walk, walk->start.pc);
	walk->start = caller;
	walk->start.pc--;
}

void backtrace_take(Dmvx__Side *side, pid_t tid, const struct unwind_start *start)
{
	struct walk walk = { tid, *start, modules_open(tid), .side = side };

	side->n_backtrace = 0;
	side->backtrace = must(calloc(BACKTRACE_MAX, sizeof(Dmvx__Frame *)));
	leave_wild_call(&walk);
	if (dwfl_attach_state(walk.modules, NULL, tid, &task_access, &walk))
		dwfl_getthread_frames(walk.modules, tid, take_frame, &walk);
	if (!side->n_backtrace)
		add_frame(&walk, start->pc);
	dwfl_end(walk.modules);
}

static int take_address(Dwfl_Frame *frame, void *argument)
{
	struct walk *walk = argument;

	return dwfl_frame_pc(frame, walk->addresses++, NULL) && --walk->room ? DWARF_CB_OK
									     : DWARF_CB_ABORT;
}

void backtrace_addresses(u64 *addresses, unsigned room, pid_t tid, const struct unwind_start *start)
{
	struct walk walk = { tid, *start, modules_open(tid), .addresses = addresses, .room = room };

	if (dwfl_attach_state(walk.modules, NULL, tid, &task_access, &walk))
		dwfl_getthread_frames(walk.modules, tid, take_address, &walk);
	dwfl_end(walk.modules);
}

void backtrace_free(Dmvx__Side *side)
{
	while (side->n_backtrace)
		dmvx__frame__free_unpacked(side->backtrace[--side->n_backtrace], NULL);
	free(side->backtrace);
	side->backtrace = NULL;
}

Dmvx__Frame *backtrace_locate(pid_t tid, u64 address)
{
	Dwfl *modules = modules_open(tid);
	Dmvx__Frame *frame = modules_describe(modules, address);

	dwfl_end(modules);
	return frame;
}
