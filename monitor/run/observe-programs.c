#include "monitor/run/observe-programs.h"

#include <sys/socket.h>

#include "monitor/run/internal.h"

#define PROGRAMS_MAX 256

static pid_t first_pid;
static char *programs[PROGRAMS_MAX];

/* Any program may bind a netlink socket, since looking up a name does that. */
static bool awaits_clients(struct task *task)
{
	const struct call *call = &task->call;
	sa_family_t family;

	if (call->decoded.row == ROW_listen || call->decoded.row == ROW_accept4)
		return true;
	return call->decoded.row == ROW_bind &&
	       task_read(task, &family, argument(call, 1), sizeof(family)) &&
	       (family == AF_INET || family == AF_INET6);
}

void programs_note_call(struct task *task)
{
	const struct process *process = task->process;
	size_t i = 0;

	first_pid = first_pid ?: process->pid;
	if (!process->executable || (process->pid != first_pid && !awaits_clients(task)))
		return;
	while (i < PROGRAMS_MAX && programs[i] && strcmp(programs[i], process->executable) != 0)
		i++;
	if (i < PROGRAMS_MAX && !programs[i])
		programs[i] = must(strdup(process->executable));
}

json_t *programs_json(void)
{
	json_t *list = must(json_array());

	for (size_t i = 0; i < PROGRAMS_MAX && programs[i]; i++)
		json_array_append_new(list, log_text(programs[i]));
	return list;
}
