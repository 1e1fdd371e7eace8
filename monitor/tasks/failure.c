#include "base/cleanup.h"
#include "monitor/tasks/internal.h"
#include "report/log.h"

static void decide(const void *failure)
{
	tasks.setup.decide(failure);
}

void failure_raise(const struct failure *failure)
{
	fiber_run_in_loop(decide, failure);
}

static struct failure failure_at(enum failure_kind kind, const struct group *group,
				 struct task *task)
{
	return (struct failure){ .kind = kind,
				 .stream = group ? group->stream : 0,
				 .position = group ? group_position(group) : 0,
				 .task = task,
				 .divergence = DMVX__DIVERGENCE__INIT };
}

struct failure failure_diverged(const struct group *group, struct task *task,
				Dmvx__Divergence__Kind kind, const char *detail)
{
	struct failure failure = failure_at(FAILURE_DIVERGENCE, group, task);

	failure.divergence.kind = kind;
	failure.divergence.detail = (char *)detail;
	return failure;
}

struct failure failure_own(struct task *task, int status, const char *reason)
{
	struct failure failure = failure_at(FAILURE_OWN, task->process->group, task);

	failure.reason = reason;
	failure.status = status;
	failure.by_variant = true;
	return failure;
}

void failure_lose_peer(unsigned peer, const char *reason)
{
	failure_raise(
		&(struct failure){ .kind = FAILURE_LOST_PEER, .peer = peer, .reason = reason });
}

/* All code that works on a task expects it to die at any moment, so none goes on with this one. */
void task_raise(struct task *task, const struct failure *failure)
{
	failure_raise(failure);
	if (!task->tracee.dead)
		kill(task->process->pid, SIGKILL);
	while (!task->tracee.dead)
		fiber_wait();
}

void task_diverge(struct task *task, Dmvx__Divergence__Kind kind, const char *detail)
{
	struct failure failure = failure_diverged(task->process->group, task, kind, detail);

	task_raise(task, &failure);
}

void task_abort(struct task *task, int status, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	struct failure failure =
		failure_own(task, status, task_keep(task, text_from(format, arguments)));

	va_end(arguments);
	task_raise(task, &failure);
}

void failure_unreachable(const struct tracee *tracee)
{

	AUTO_FREE char *reason =
		text_format("cannot reach the memory of process %d any more, as "
			    "happens when it changes user; give dmvx-run CAP_SYS_PTRACE",
			    tracee->pid);

	struct failure failure = failure_own((struct task *)tracee, STATUS_LOST, reason);

	failure_raise(&failure);
}

void notice(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	AUTO_FREE char *text = text_from(format, arguments);

	va_end(arguments);
	log_notice(tasks.setup.log, "%s", text);
}
