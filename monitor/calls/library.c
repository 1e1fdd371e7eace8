/* The loader's two events: a piece of code that it maps, and a full table of descriptors. */
#include <errno.h>
#include <fcntl.h>

#include "base/cleanup.h"
#include "monitor/calls/internal.h"

static int library_fd(const struct task *task)
{
	u64 arguments[CALL_ARGS];

	registers_arguments(&task->tracee.site, arguments);
	return (int)arguments[4];
}

static int open_library(const struct task *task)
{
	AUTO_FREE char *path = text_format("/proc/%d/fd/%d", task->tracee.tid, library_fd(task));

	return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

static void propose_library(struct task *task, Dmvx__Annex *annex)
{
	AUTO_FREE char *link = text_format("fd/%d", library_fd(task));

	annex->executable = executable_describe(task, link);
	MESSAGE_SET(annex->executable, name, loader_name_of(task, (u64)library_fd(task)));
}

static void consider_library(struct task *task, const Dmvx__Annex *annex, Dmvx__Verdict *verdict)
{
	AUTO_CLOSE int fd = open_library(task);

	if (annex->executable)
		verdict->refusal = executable_differs(task, fd, annex->executable);
}

/* A call that is given no result is made as it stands when the task resumes, which saves a stop. */
static void map_library(struct task *task, const Dmvx__Annex *annex)
{
	(void)annex;
	if (loader_has_placed(task, (u64)library_fd(task)) &&
	    !(task->call.flags & RECORD_SIGNAL_FOLLOWS))
		task->tracee.at_call = false;
	else
		task->call.result = loader_map(task);
}

static void fail_for_full_table(struct task *task, Dmvx__Annex *annex)
{
	(void)annex;
	task->call.result = -EMFILE;
}

const struct hooks table_full_hooks = { .lead = fail_for_full_table };
const struct hooks library_hooks = {
	.propose = propose_library,
	.consider = consider_library,
	.lead = hook_pass_turn,
	.after = map_library,
};
