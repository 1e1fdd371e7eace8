/*
 * Counts the leader's calls, and notes which files they touch. The monitor sees only the calls that
 * it carries, and carrying them all would be slow. So ipmon hands over samples: at first every
 * call, and fewer of a kind as that gets common. A sample stands for the calls since the last.
 */
#include "monitor/run/observe.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "monitor/flow/crews.h"
#include "monitor/run/observe-folders.h"
#include "monitor/run/observe-programs.h"
#include "monitor/run/internal.h"
#include "monitor/tasks/files.h"

/* Each time a call has been made this often, one more may pass between two of its samples. */
#define SAMPLING_STEP 1024

/* With the sample that is a prime, so that a loop does not always show the same one of its calls.
 */
#define SAMPLING_GAP_MAX 250

static struct {
	u64 calls[ROW_COUNT], on_sockets[ROW_COUNT];
	u64 in_process, sampled;
} seen;

/* The resolved path behind a descriptor, or NULL unless that is a regular file. */
static const char *regular_file(struct task *task, int fd, struct stat *status)
{
	AUTO_FREE char *link = text_format("/proc/%d/fd/%d", task->tracee.tid, fd);

	if (stat(link, status) || !S_ISREG(status->st_mode))
		return NULL;
	const char *file = task_link(task, "fd/%d", fd);

	return file && file[0] == '/' ? file : NULL;
}

/* A tree is matched against the program's own words, and the fast open follows no link. */
static bool names_directly(const char *named, const char *file)
{
	const char *name = basename(file);
	size_t folder = (size_t)(name - file);

	return named && !strncmp(named, file, folder) &&
	       !strcmp(named + folder + strspn(named + folder, "/"), name);
}

static void note_open(struct task *task, u64 weight)
{
	const struct call *call = &task->call;
	struct stat status;
	const char *file = regular_file(task, (int)call->result, &status);
	u64 flags = argument(call, 2);
	bool by_structure = call->decoded.row == ROW_openat2;

	if (!file || (by_structure && !task_read(task, &flags, flags, sizeof(flags))))
		return;
	struct folder *folder = folder_of(file);

	folder->rereads_own |= (flags & O_ACCMODE) != O_WRONLY && file_is_tasks_own(task, &status);
	if (flags & (O_ACCMODE | O_CREAT | O_TRUNC))
		folder_mark_written(folder);
	else if (!names_directly(task_read_path(task, argument(call, 1)), file))
		folder->indirect_opens += weight;
	else if (!by_structure && file_can_open_local(flags))
		folder->opens += weight;
}

/* Writes count as well as opens, because the descriptor may have been inherited. */
static void note_transfer(struct task *task, u64 weight)
{
	const struct call *call = &task->call;
	struct stat status;
	const char *file = regular_file(task, (int)argument(call, 0), &status);

	if (file && call->row->flags & ROW_CHANGES)
		folder_mark_written(folder_of(file));
	else if (file)
		folder_of(file)->bytes += weight * (u64)call->result;
}

/* The link in /proc to the directory from which the kernel looked up that argument. */
static char *starting_point(const struct task *task, unsigned index, const char *named)
{
	const struct call *call = &task->call;
	bool has_fd = index && call->row->args[index - 1].kind == ARG_FD;
	int fd = has_fd ? (int)argument(call, index - 1) : AT_FDCWD;

	if (named[0] == '/' || fd == AT_FDCWD)
		return text_format("/proc/%d/%s", task->tracee.tid,
				   named[0] == '/' ? "root" : "cwd");
	return text_format("/proc/%d/fd/%d", task->tracee.tid, fd);
}

/* Only the directory is resolved: the name itself may be gone by now. */
static void note_changed_name(struct task *task, unsigned index)
{
	const char *named = task_read_path(task, argument(&task->call, index));

	if (!named)
		return;
	size_t length = strlen(named);

	while (length && named[length - 1] == '/')
		length--;
	while (length && named[length - 1] != '/')
		length--;
	AUTO_FREE char *start = starting_point(task, index, named);
	AUTO_FREE char *path = text_format("%s/%.*s", start, (int)length, named);
	AUTO_FREE char *folder = realpath(path, NULL);
	AUTO_FREE char *inside = folder ? text_format("%s/", folder[1] ? folder : "") : NULL;

	if (inside)
		folder_mark_written(folder_of(inside));
}

/* A bit for each argument that names something which the call makes, removes or cuts. */
static unsigned changed_names(unsigned row)
{
	switch (row) {
	case ROW_truncate:
		return 1 << 0;
	case ROW_mkdirat:
	case ROW_mknodat:
	case ROW_unlinkat:
		return 1 << 1;
	case ROW_symlinkat:
		return 1 << 2;
	case ROW_linkat:
		return 1 << 3;
	case ROW_renameat2:
		return 1 << 1 | 1 << 3;
	default:
		return 0;
	}
}

static void note_files(struct task *task, u64 weight)
{
	const struct row *row = task->call.row;
	unsigned names = changed_names(task->call.decoded.row);

	if (row->hook == HOOK_OPEN)
		note_open(task, weight);
	else if (row->hook == HOOK_READ || row->hook == HOOK_PREAD || row->flags & ROW_CHANGES)
		note_transfer(task, weight);
	for (unsigned i = 0; i < CALL_ARGS; i++)
		if (names & 1U << i)
			note_changed_name(task, i);
}

/* Returns how many calls this one stands for. */
static u64 take_sample(const struct call *call)
{
	struct control *control = call->seat->control;
	u16 row = call->decoded.row;
	u64 passed = control->sampling[row].made;

	control->observed = true;
	control->sampling[row].made = 0;
	control->sampling[row].allowed =
		(u8)smaller(seen.calls[row] / SAMPLING_STEP, SAMPLING_GAP_MAX);
	seen.sampled += passed;
	return passed + 1;
}

void observe_call(struct task *task)
{
	const struct call *call = &task->call;

	if (!run.observe_file)
		return;
	u64 weight = take_sample(call);

	seen.calls[call->decoded.row] += weight;
	programs_note_call(task);
	if (call->file.flags & FILE_SOCKET)
		seen.on_sockets[call->decoded.row] += weight;
	else if (!is_error(call->result))
		note_files(task, weight);
}

void observe_group(const struct group *group)
{
	if (run.observe_file)
		seen.in_process += group->control->in_process;
}

static json_t *counts_json(const u64 counts[ROW_COUNT])
{
	json_t *calls = must(json_object());

	for (unsigned row = 0; row < ROW_COUNT; row++)
		if (counts[row])
			json_object_set_new(calls, rows[row].name,
					    json_integer((json_int_t)counts[row]));
	return calls;
}

static json_t *observation_json(void)
{
	u64 in_process = seen.in_process;

	FOR_EACH_GROUP (group)
		in_process += group->control->in_process;
	u64 unseen = in_process - smaller(seen.sampled, in_process);

	return must(json_pack("{si sb so so sI sb so so}", "version", 1, "started",
			      program_has_started(), "calls", counts_json(seen.calls), "on_sockets",
			      counts_json(seen.on_sockets), "unseen", unseen, "takes_turns",
			      crews_why_turns() != NULL, "folders", folders_json(), "main_programs",
			      programs_json()));
}

bool observe_write(void)
{
	return !run.observe_file || stats_save(run.observe_file, 0600, observation_json());
}
