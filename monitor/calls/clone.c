/* New threads and processes. A child's slot or stream is named in its parent's record. */
#include <errno.h>
#include <sched.h>
#include <sys/syscall.h>

#include "base/cleanup.h"
#include "monitor/calls/filters.h"
#include "monitor/calls/internal.h"
#include "monitor/calls/mappings.h"
#include "monitor/mapped/crew.h"
#include "monitor/tasks/maps.h"

/* What shapes the child's memory. The rest touches the world, or is done by the monitor. */
#define FOLLOWER_FLAGS                                                                     \
	(CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD | CLONE_SETTLS | \
	 CLONE_CHILD_CLEARTID)

/*
 * These would change the meaning of paths and ids that the monitor goes by. A new network or host
 * name does not: only the leader's calls meet them, so only the leader's child gets them.
 */
#define REFUSED_NAMESPACES \
	(CLONE_NEWNS | CLONE_NEWCGROUP | CLONE_NEWIPC | CLONE_NEWUSER | CLONE_NEWPID)

static u64 flags_of(const struct task *task)
{
	return (u32)argument(&task->call, 0);
}

/* Memory that is read-only now counts too, if mprotect could change that. */
bool shares_writable_memory(struct task *task)
{
	AUTO_FCLOSE FILE *maps = NULL;
	struct mapping mapping;

	if (calls.policy->free_shared_memory)
		return false;
	FOR_EACH_VIEW(view, task->process)
	if (view->watched && !view->stays_at_fork)
		return true;
	if (task->process->attributes.maps_shared)
		maps = tracee_open_proc(&task->tracee, "maps");
	/* Anonymous shared memory has no view, and has a name that the kernel has made up. */
	while (mapping_next(maps, &mapping))
		if (mapping.shared && !window_overlaps(mapping.range.start, 1) &&
		    (mapping.writable || !strncmp(mapping.name, "/dev/zero", strlen("/dev/zero"))))
			return true;
	return false;
}

bool fork_shares_memory(struct task *task)
{
	return !(flags_of(task) & CLONE_VM) && shares_writable_memory(task);
}

/*
 * With signals blocked, because a pending one would make the kernel refuse, time after time. The
 * kernel never suspends a vfork's parent: the monitor does, so that it can still run calls in it.
 */
static s64 make_child(struct task *task, u64 flags)
{
	struct call *call = &task->call;
	u64 registers[CALL_ARGS] = { 0 }, mask = signal_mask(&task->tracee);

	if (call->number == SYS_clone)
		memcpy(registers, call->registers, sizeof(registers));
	registers[0] = flags & ~(u64)CLONE_VFORK;
	task->tracee.signals.mask = mask;
	signal_set_mask(&task->tracee, ~0UL);
	detours_prepare_child(task);
	task->tracee.cloning = true;
	s64 result = task_call(task, SYS_clone, registers);

	task->tracee.cloning = false;
	signal_set_mask(&task->tracee, mask);
	task->in_hand.vforked = task->tracee.born && flags_of(task) & CLONE_VFORK;
	return task->tracee.born && result < 0 ? task->tracee.born : result;
}

static void lead_clone(struct task *task, Dmvx__Annex *annex)
{
	struct call *call = &task->call;
	u64 flags = flags_of(task);
	bool joins = flags & CLONE_VM ||
		     (!crew_is_guarded(task->process) && shares_writable_memory(task));
	s64 slot = joins ? group_free_slot(task->process->group) : 0;

	/* The file map is the process's, every task must be traced, and unshare is refused too. */
	if (!(flags & CLONE_THREAD) != !(flags & CLONE_FILES) ||
	    flags & (CLONE_UNTRACED | REFUSED_NAMESPACES) ||
	    (flags & CLONE_THREAD && flags & CLONE_VFORK)) {
		notice("clone with flags %#lx fails: dmvx does not support them", flags);
		call->result = -EINVAL;
		return;
	}
	call->result = -EAGAIN;
	if (slot < 0)
		notice("clone fails: at most %d tasks can share memory", SLOT_COUNT);
	else if (tasks_count() >= TASKS_MAX)
		notice("clone fails: a run can have at most %d tasks", TASKS_MAX);
	else
		call->result = make_child(task, flags);
	if (is_error(call->result))
		return;
	Dmvx__Child *child = annex->child = task_new_message(task, &dmvx__child__descriptor);

	if (joins)
		MESSAGE_SET(child, slot, (u32)slot);
	else
		MESSAGE_SET(child, stream, group_new_stream());
	if (flags & CLONE_PIDFD)
		child->has_pidfd = task_read(task, &child->pidfd, argument(call, 2), sizeof(s32));
}

/* Each of a follower's processes is its monitor's child, so that the monitor reaps it. */
static void follow_clone(struct task *task, const Dmvx__Annex *annex)
{
	struct group *group = task->process->group;
	struct call *call = &task->call;
	u64 flags = flags_of(task);
	s32 tid = (s32)call->result;
	const Dmvx__Child *child = annex->child;
	bool fits = child &&
		    (child->has_slot
			     ? child->slot < SLOT_COUNT && !group->tasks[child->slot]
			     : child->stream && !group_find(child->stream) && !(flags & CLONE_VM));
	s64 result =
		fits ? make_child(task, (flags & FOLLOWER_FLAGS) |
						(flags & CLONE_THREAD ? 0 : CLONE_PARENT | SIGCHLD))
		     : -EPROTO;

	if (!fits || is_error(result)) {
		task_fail(task, "cannot start a task as the leader did: %s",
			  strerror((int)-result));
		return;
	}
	if (flags & CLONE_PARENT_SETTID)
		task_write(task, argument(call, 2), &tid, sizeof(tid));
	if (flags & CLONE_PIDFD)
		task_write(task, argument(call, 2), &child->pidfd, sizeof(child->pidfd));
}

void clone_set_up_child(struct task *task)
{

	if (tracee_await_stop(&task->tracee)) {
		registers_inherit(&task->tracee.site, &task->tracee.now);
		tracee_park(&task->tracee);
	}
	/* Even if it is dead already: its stream has been named, and must end. */
	if (task->new_stream && window_renew(task, task->new_stream)) {
		mapped_files_tell(task->process->group);
		guard_inherit(task);
	}
	/* In the leader, the kernel has written the same. */
	if (task->tid_address)
		task_write(task, task->tid_address, &task->leader_tid, sizeof(task->leader_tid));
	signal_set_mask(&task->tracee, task->tracee.signals.mask);
	signal_note_mask(task);
}

static struct process *child_process(struct task *parent)
{
	struct process *process;

	if (flags_of(parent) & CLONE_THREAD)
		return parent->process;
	process = process_create(parent->tracee.born, parent->process);
	process->image = image_copy(parent->process->image);
	process->leader_pid = (pid_t)parent->call.result;
	process->borrowed = flags_of(parent) & CLONE_VM;
	views_inherit(process, parent->process);
	if (parent->in_hand.vforked) {
		process->lender = parent;
		parent->lending = true;
	}
	return process;
}

static void adopt_child(struct task *parent, const Dmvx__Annex *annex)
{
	if (!parent->tracee.born)
		return;
	struct task *child =
		task_create(child_process(parent), parent->tracee.born, calls.child_life);

	parent->tracee.born = 0;
	child->leader_tid = (pid_t)parent->call.result;
	child->tracee.site = parent->tracee.site;
	filters_inherit(child, parent);
	child->tracee.signals.mask = parent->tracee.signals.mask;
	if (flags_of(parent) & CLONE_CHILD_SETTID)
		child->tid_address = argument(&parent->call, 3);
	if (annex->child->has_slot)
		group_join(parent->process->group, child, annex->child->slot);
	else
		child->new_stream = annex->child->stream;
}

static void await_borrower(struct task *task, Dmvx__Annex *annex)
{
	(void)annex;
	turn_release(&task->call);
	while (task->lending && !task->tracee.dead)
		fiber_wait();
	turn_take(&task->call);
}

const struct hooks clone_hooks = { .lead = lead_clone,
				   .follow = follow_clone,
				   .after = adopt_child };
const struct hooks vfork_done_hooks = { .lead = await_borrower };
