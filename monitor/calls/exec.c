/*
 * Exec. The leader's kernel decides what runs and with which arguments, scripts included. Each
 * follower then runs its own host's file of that name, if it is allowed to, or else a stand-in.
 */
#include <errno.h>
#include <fcntl.h>
#include <sys/syscall.h>
#include <sys/xattr.h>

#include "base/cleanup.h"
#include "monitor/calls/internal.h"
#include "monitor/mapped/mapped.h"
#include "monitor/image/stand-in.h"
#include "policy/allow.h"
#include "engine/arguments.h"
#include "engine/host.h"

#define POLL_SECONDS 0.0005

/* AT_EXECVE_CHECK, from Linux 6.14. */
#define CHECK_ONLY 0x10000

/* A follower's: the first file that the leader ran, for which --follower-exec stands. */
static char *program;

/* The kernel adds to the path of a file that has been replaced. */
static bool runs_follower_exec(const char *leaders)
{
	if (!program)
		program = must(strdup(leaders));
	size_t length = strlen(program);

	return calls.follower_exec && !strncmp(leaders, program, length) &&
	       (!leaders[length] || !strcmp(leaders + length, " (deleted)"));
}

static const char *own_path(const char *leaders)
{
	return runs_follower_exec(leaders) ? calls.follower_exec : leaders;
}

/* The kernel then says whether the file may be executed, and executes nothing. */
static bool only_checks(const struct task *task)
{
	return argument(&task->call, 4) & CHECK_ONLY;
}

static bool environment_allowed(struct task *task, struct error *error)
{
	u8 *text = task_keep(task, malloc(STRING_MAX + 1));
	u64 string;

	for (u64 at = argument(&task->call, 3);
	     task_read(task, &string, at, sizeof(string)) && string; at += sizeof(string)) {
		struct writer out = { .start = text, .room = STRING_MAX + 1 };

		if (argument_string(&task->call, &out, string, STRING_MAX) &&
		    !allow_variable(calls.allowed, (char *)text, error))
			return false;
	}
	return true;
}

static bool own_file_will_do(struct task *task, const Dmvx__Executable *leaders,
			     struct error *error)
{
	const char *path = own_path(leaders->path);

	if (calls.allowed && !allow_path(calls.allowed, path, error))
		return false;
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

	if (fd < 0 || access(path, X_OK))
		return fail(error, "cannot run %s: %s; install it there at the same path", path,
			    strerror(errno));
	/* A build that --follower-exec names is meant to differ. */
	const char *difference =
		path == leaders->path ? executable_differs(task, fd, leaders) : NULL;

	return !difference || fail(error, "%s", difference);
}

/* A local follower can open the leader's file once that is running. */
static bool has_stand_in(struct task *task, const Dmvx__Executable *leaders)
{
	if (runs_follower_exec(leaders->path))
		return false;
	AUTO_CLOSE int fd = stand_in_find(task, leaders);

	return fd >= 0 || (!calls.allowed && !calls.replays);
}

static bool can_run(struct task *task, const Dmvx__Executable *leaders, struct error *error)
{
	for (size_t i = 0; calls.allowed && i < leaders->n_scripts; i++)
		if (!allow_path(calls.allowed, leaders->scripts[i], error))
			return false;
	if (!own_file_will_do(task, leaders, error) && !has_stand_in(task, leaders))
		return false;
	if (leaders->foreign)
		return fail(error, "refused %s: dmvx runs only 64-bit programs", leaders->path);
	return !calls.allowed || environment_allowed(task, error);
}

static void propose_exec(struct task *task, Dmvx__Annex *annex)
{
	annex->executable = task_new_message(task, &dmvx__executable__descriptor);
	if (!only_checks(task))
		executable_resolve(task, annex->executable);
	task->in_hand.proposed_path = annex->executable->path;
}

static void consider_exec(struct task *task, const Dmvx__Annex *annex, Dmvx__Verdict *verdict)
{
	struct error error;

	if (annex->executable && annex->executable->path &&
	    !can_run(task, annex->executable, &error))
		verdict->refusal = task_keep(task, strdup(error.text));
}

static void left_old_image(struct task *task)
{
	task->tracee.site = task->tracee.now;
	registers_leave_call(&task->tracee.site);
	task->tracee.at_call = false;
	task->process->has_window = false;
}

static void read_arguments(struct task *task, Dmvx__NewImage *image)
{
	AUTO_FCLOSE FILE *file = tracee_open_proc(&task->tracee, "cmdline");
	char **arguments = NULL, *text = NULL;
	size_t count = 0, room = 0;

	for (; file && getdelim(&text, &room, '\0', file) >= 0; text = NULL, room = 0) {
		if (!(count & (count + 1)))
			arguments = must(reallocarray(arguments, 2 * count + 1, sizeof(char *)));
		arguments[count++] = task_keep(task, text);
	}
	free(text);
	image->arguments = count ? task_keep(task, arguments) : NULL;
	image->n_arguments = count;
}

/* The second and fourth identities are the effective user and group, and the last is AT_SECURE. */
static bool lost_privilege(const Dmvx__NewImage *image)
{
	const u64 *identities = image->identities;
	struct stat file;

	if (!identities || stat(image->file->place, &file))
		return false;
	return (file.st_mode & S_ISUID && identities[1] != file.st_uid) ||
	       (file.st_mode & S_ISGID && file.st_mode & S_IXGRP && identities[3] != file.st_gid) ||
	       (identities[1] && !identities[4] &&
		getxattr(image->file->place, "security.capability", NULL, 0) > 0);
}

static void lead_exec(struct task *task, Dmvx__Annex *annex)
{
	struct call *call = &task->call;
	u32 stream = group_new_stream();
	struct steering steering = layout_steer_exec(task, stream, task->in_hand.proposed_path);

	/* A signal that came during those calls has changed the mask, which an exec would keep. */
	call->result = task->tracee.signals.deferred
			       ? -ERESTARTNOINTR
			       : host_execute(call, call->number, call->registers);
	layout_end_steering(task, steering, call->result);
	if (is_error(call->result) && !task->process->executable && !task->tracee.dead)
		task_abort(task, call->result == -ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN,
			   "cannot run %s: %s", task_read_path(task, argument(call, 1)),
			   call->result == -ENOENT ? "its interpreter or loader is missing"
						   : strerror((int)-call->result));
	if (is_error(call->result) || only_checks(task))
		return;
	left_old_image(task);
	annex->image = task_new_message(task, &dmvx__new_image__descriptor);
	annex->image->stream = stream;
	annex->image->file = executable_describe(task, "exe");
	annex->image->path = annex->image->file->path;
	read_arguments(task, annex->image);
	layout_describe(task, annex->image);
	descriptors_list(task, annex->image);
	limits_describe(task, annex->image);
	if (annex->image->path && lost_privilege(annex->image))
		notice("%s runs without its set-user-ID or set-group-ID bit or its capabilities; "
		       "under dmvx they work only if dmvx-run has CAP_SYS_ADMIN and "
		       "CAP_SYS_PTRACE, "
		       "and nothing has set no_new_privs",
		       annex->image->path);
}

static u64 stage_strings(struct task *task, char *const strings[], size_t count)
{
	u64 size = (count + 1) * sizeof(u64), address;

	for (size_t i = 0; i < count; i++)
		size += strlen(strings[i]) + 1;
	u64 *vector = (u64 *)stage_space(task, size, &address);

	if (!vector)
		return 0;
	char *text = (char *)(vector + count + 1);

	for (size_t i = 0; i < count; i++) {
		vector[i] = address + (u64)(text - (char *)vector);
		text = stpcpy(text, strings[i]) + 1;
	}
	vector[count] = 0;
	return address;
}

/*
 * The kernel copies the name to the top of the new stack, so its length moves all that lies below.
 * Where the leader's own name will not do, the path is padded with slashes to be as long.
 */
static u64 stage_name(struct task *task, const char *path, const char *leaders_name)
{
	AUTO_FREE char *same_name =
		leaders_name[0] == '/'
			? strdup(leaders_name)
			: text_format("/proc/%d/cwd/%s", task->tracee.tid, leaders_name);
	AUTO_FREE char *resolved = realpath(must(same_name), NULL);
	size_t length = strlen(path), wanted = larger(length, strlen(leaders_name));
	char *padded = task_keep(task, malloc(wanted + 1));

	if (resolved && !strcmp(resolved, path))
		return stage_bytes(task, leaders_name, strlen(leaders_name) + 1);
	memset(padded, '/', wanted - length);
	memcpy(padded + wanted - length, path, length + 1);
	return stage_bytes(task, padded, wanted + 1);
}

static s64 exec_own_file(struct task *task, const Dmvx__NewImage *image, u64 arguments)
{
	s64 result =
		TASK_CALL(task, SYS_execve, stage_name(task, own_path(image->path), image->name),
			  arguments, argument(&task->call, 3));
	/* What was checked was a name; this is the file. */
	const char *running = result || !calls.allowed ? NULL : task_link(task, "exe");
	struct error error;

	if (running && !allow_path(calls.allowed, running, &error)) {
		left_old_image(task);
		task_abort(task, STATUS_LOST, "%s", error.text);
	}
	return result;
}

static s64 exec_stand_in(struct task *task, const Dmvx__NewImage *image, u64 arguments)
{
	s64 fd = stand_in_give(task, image->file);

	return fd < 0 ? fd
		      : TASK_CALL(task, SYS_execveat, (u64)fd, stage_bytes(task, "", 1), arguments,
				  argument(&task->call, 3), AT_EMPTY_PATH);
}

/* The monitor may be able to read a file that the variant, which has no capabilities, cannot run.
 */
static s64 exec_as_leader_did(struct task *task, const Dmvx__NewImage *image)
{
	u64 arguments = stage_strings(task, image->arguments, image->n_arguments);
	struct error error;
	s64 result = own_file_will_do(task, image->file, &error)
			     ? exec_own_file(task, image, arguments)
			     : -EACCES;

	return result == -EACCES && !runs_follower_exec(image->path)
		       ? exec_stand_in(task, image, arguments)
		       : result;
}

static bool is_well_formed(const Dmvx__NewImage *image)
{
	return image && image->path && image->name && image->file && image->file->path &&
	       !strcmp(image->path, image->file->path) && image->stream &&
	       !group_find(image->stream);
}

/* The file is checked again, since the leader's may have been replaced after it was agreed. */
static void follow_exec(struct task *task, const Dmvx__Annex *annex)
{
	struct error error = { "was sent a malformed exec" };
	const Dmvx__NewImage *image = annex->image;
	struct task *thread;

	if (only_checks(task) && !image)
		return;
	if (only_checks(task) || !is_well_formed(image) || !can_run(task, image->file, &error)) {
		task_abort(task, STATUS_LOST, "%s", error.text);
		return;
	}
	limits_take_leaders(task, image);
	LIST_FOREACH (thread, &task->process->tasks, link)
		robust_release(thread);
	struct steering steering = layout_steer_exec(task, image->stream, image->path);
	s64 result = exec_as_leader_did(task, image);

	layout_end_steering(task, steering, result);
	if (result)
		task_fail(task, "cannot run %s: %s", own_path(image->path), strerror((int)-result));
	left_old_image(task);
}

/* The new image shares no memory with anything, so it starts a group of its own. */
static void enter_new_image(struct task *task, const Dmvx__Annex *annex)
{
	struct process *process = task->process;
	const char *executable = task_link(task, "exe");
	struct task *thread, *next;

	if (!annex->image)
		return;
	while (count_read(&process->fibers) > 1)
		fiber_sleep(POLL_SECONDS);
	group_leave(task, true);
	LIST_FOREACH_SAFE (thread, &process->tasks, link, next)
		if (thread != task)
			task_destroy(thread);
	process_release_lender(process);
	free(process->executable);
	process->executable = must(strdup(executable ? executable : ""));
	views_leave(process);
	process->borrowed = false;
	process->attributes = (struct attributes){ 0 };
	free(process->image);
	process->image = image_copy(NULL);
	task->leader_tid = process->leader_pid;
	if (!window_renew(task, annex->image->stream))
		return;
	mapped_files_tell(process->group);
	layout_arrange(task, annex->image);
	if (calls.follower_exec && own_path(annex->image->path) == calls.follower_exec)
		sanitizer_expect(task);
	for (size_t i = 0; i < annex->image->n_descriptors; i++)
		predict_note(&task->call, annex->image->descriptors[i], true);
	signal_note_mask(task);
}

const struct hooks exec_hooks = {
	.propose = propose_exec,
	.consider = consider_exec,
	.lead = lead_exec,
	.follow = follow_exec,
	.after = enter_new_image,
};
