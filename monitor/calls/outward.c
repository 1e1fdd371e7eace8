#include "monitor/calls/outward.h"

#include <sys/socket.h>
#include <sys/sysmacros.h>

#include "base/cleanup.h"
#include "base/proc-stat.h"
#include "monitor/calls/internal.h"
#include "monitor/mapped/crew.h"

/* /dev/null, /dev/zero, /dev/urandom and their like. */
#define MEMORY_DEVICES_MAJOR 1

static bool has_parent_in_run(const struct process *process)
{
	const struct task *parent = task_find((pid_t)proc_stat(process->pid, STAT_PARENT));

	return parent && !parent->tracee.dead;
}

/* A vfork's child is in the group only until its exec. */
static bool has_company(const struct group *group, const struct process *process, bool or_borrower)
{
	for (u32 slot = 0; slot < group->slots_used; slot++) {
		const struct process *other =
			group->tasks[slot] ? group->tasks[slot]->process : NULL;

		if (other && other != process &&
		    (or_borrower || !(other->borrowed || process->borrowed)))
			return true;
	}
	return false;
}

/* Where sharers take no turns they are in no one group, and it may have unmapped what it wrote. */
static bool may_share_memory(struct task *task)
{
	return calls.policy->free_shared_memory ? task->process->attributes.maps_shared
						: shares_writable_memory(task);
}

struct process *outward_lone_process(struct group *group)
{
	for (u32 slot = 0; slot < group->slots_used && !group->unguarded; slot++) {
		struct task *task = group->tasks[slot];

		if (task && !task->tracee.dead)
			return has_parent_in_run(task->process) &&
					       !has_company(group, task->process, true) &&
					       !may_share_memory(task)
				       ? task->process
				       : NULL;
	}
	return NULL;
}

/* A peer on this host may be one of the run's own. A datagram is like any from the network. */
static bool socket_leads_outward(int fd)
{
	struct sockaddr_storage own = { 0 }, peer = { 0 };
	struct prefix here, there;
	int type = 0;

	getsockname(fd, (struct sockaddr *)&own, &(socklen_t){ sizeof(own) });
	getpeername(fd, (struct sockaddr *)&peer, &(socklen_t){ sizeof(peer) });
	getsockopt(fd, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){ sizeof(type) });
	if (!prefix_of_socket(&own, &here))
		return false;
	if (!prefix_of_socket(&peer, &there))
		return type == SOCK_DGRAM;
	return !prefix_is_loopback(&there) && !prefix_holds(&here, &there.address);
}

static bool leads_outward(const struct task *task, u64 fd)
{
	AUTO_CLOSE int copy = task_take_fd(task, fd);
	struct stat status;

	if (fstat(copy, &status))
		return false;
	if (S_ISSOCK(status.st_mode))
		return socket_leads_outward(copy);
	return S_ISREG(status.st_mode) || S_ISBLK(status.st_mode) ||
	       (S_ISCHR(status.st_mode) && major(status.st_rdev) == MEMORY_DEVICES_MAJOR);
}

/* The group's divergence will restart the program, so it need not pay for the guard. */
static void unguard(struct group *group)
{
	group->control->unguarded = group->unguarded = true;
}

void outward_classify(struct task *task)
{
	struct group *group = task->process->group;
	struct call *call = &task->call;

	if (!task->seat.plan->guards_children || group->unguarded || !call_puts_out(call))
		return;
	if (!has_parent_in_run(task->process) || has_company(group, task->process, false) ||
	    crew_of(task->process)) {
		unguard(group);
	} else if (call->file.flags & FILE_KNOWN && !call->file.duct &&
		   leads_outward(task, argument(call, 0))) {
		call->file.flags |= FILE_OUTWARD;
		file_set(call, argument(call, 0), &call->file);
	}
}
