#include "monitor/calls/directory.h"

#include <errno.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "engine/directory.h"
#include "monitor/calls/internal.h"

/*
 * A move that skipped lockstep is checked by its path, which fails if another process has renamed
 * the directory meanwhile. A process that moves this often is never long in one place. The others,
 * such as a daemon that moves once, keep their moves in lockstep.
 */
#define HOT_MOVES 16

#define PLACE_OF(task, member) \
	((task)->seat.window + WINDOW_DIRECTORY + offsetof(struct whereabouts, member))

static struct directory *known_of(struct task *task)
{
	return &task->process->attributes.directory;
}

static bool may_move_unseen(const struct task *task)
{
	return task->seat.plan->route[ROW_chdir] == ROUTE_FAST;
}

static bool is_relative(struct task *task, unsigned index)
{
	u8 kind = task->call.row->args[index].kind;
	u64 at = argument(&task->call, index);
	struct {
		sa_family_t family;
		char first;
	} __attribute__((packed)) start;

	if (kind == ARG_PATH)
		return task_read(task, &start.first, at, 1) && start.first != '/';
	return kind == ARG_SOCKADDR && task_read(task, &start, at, sizeof(start)) &&
	       start.family == AF_UNIX && start.first && start.first != '/';
}

/* A child and a new program inherit it, and it is taken for agreed after a chroot. */
static bool depends_on_directory(struct task *task)
{
	u8 hook = task->call.row->hook;

	for (unsigned i = 0; i < CALL_ARGS; i++)
		if (is_relative(task, i))
			return true;
	return hook == HOOK_CLONE || hook == HOOK_EXEC || task->call.decoded.row == ROW_chroot;
}

static u64 moves_of(struct task *task)
{
	u64 moves = known_of(task)->moves;

	if (!task->process->borrowed)
		task_read(task, &moves, PLACE_OF(task, moves), sizeof(moves));
	return moves;
}

/* Where the variant says that it has gone since the monitor last knew, or NULL. */
static char *unsettled_path(struct task *task)
{
	if (moves_of(task) == known_of(task)->moves)
		return NULL;
	return task_read_path(task, PLACE_OF(task, path));
}

static void set_hot(struct task *task, bool is_hot)
{
	if (!task->process->borrowed)
		task_write(task, PLACE_OF(task, is_hot), &is_hot, sizeof(is_hot));
}

/* False if the file system will not say, as when a network's server has lost the directory. */
static bool look_at_directory(const struct task *task, struct stat *status)
{
	char link[32];

	snprintf(link, sizeof(link), "/proc/%d/cwd", task->tracee.tid);
	return !stat(link, status);
}

void directory_note(struct task *task)
{
	struct stat status = { 0 };
	bool is_identified = may_move_unseen(task) && look_at_directory(task, &status);

	*known_of(task) =
		(struct directory){ moves_of(task), is_identified, status.st_dev, status.st_ino };
}

void directory_propose(struct task *task, Dmvx__Annex *annex)
{
	if (!may_move_unseen(task) || !program_has_started())
		return;
	annex->moved_to = unsettled_path(task);
	MESSAGE_SET(annex, moves, annex->moved_to ? moves_of(task) : known_of(task)->moves);
}

bool directory_matches(struct task *task, const Dmvx__Annex *annex)
{
	if (!annex->has_moves)
		return true;
	const char *own = annex->moved_to ? task_read_path(task, PLACE_OF(task, path)) : NULL;

	directory_catch_up(task);
	return annex->moves == moves_of(task) &&
	       (!annex->moved_to || (own && !strcmp(own, annex->moved_to)));
}

void directory_catch_up(struct task *task)
{
	const char *path = task->seat.plan->follower ? unsettled_path(task) : NULL;

	if (!path)
		return;
	TASK_CALL(task, SYS_chdir, stage_bytes(task, path, strlen(path) + 1));
	known_of(task)->moves = moves_of(task);
}

static bool has_left(struct task *task)
{
	const struct directory *known = known_of(task);
	struct stat now;

	return known->is_identified && !task->process->shares_directory &&
	       look_at_directory(task, &now) &&
	       (now.st_dev != known->device || now.st_ino != known->inode);
}

/* A directory that has been removed has no path, but nothing can be made in it either. */
static bool is_in(const struct task *task, const char *path)
{
	struct stat now, named;

	return look_at_directory(task, &now) &&
	       (!now.st_nlink ||
		(!stat(path, &named) && named.st_dev == now.st_dev && named.st_ino == now.st_ino));
}

/* The note is one for each process, which is wrong if tasks share the directory in another way. */
static void note_sharing(struct task *task)
{
	u64 flags = argument(&task->call, 0);

	if (task->call.row->hook == HOOK_CLONE && !(flags & CLONE_FS) != !(flags & CLONE_THREAD)) {
		task->process->shares_directory = true;
		set_hot(task, false);
	}
}

/* Any call settles a move, since it may be the rename that would make that impossible later. */
s64 directory_enforce(struct task *task, const Dmvx__Annex *annex)
{
	bool is_settled = !annex->moved_to || is_in(task, annex->moved_to);

	if (annex->moved_to && is_settled)
		directory_note(task);
	if (!annex->has_moves || !depends_on_directory(task))
		return 0;
	if (!is_settled) {
		notice("%s fails with ENOENT: the working directory is no longer at the path by "
		       "which it was entered; calls.lockstep = chdir avoids that",
		       task->call.row->name);
		return -ENOENT;
	}
	if (has_left(task))
		task_diverge(task, DMVX__DIVERGENCE__KIND__TAMPER,
			     "the leader has changed its working directory without a record");
	note_sharing(task);
	return 0;
}

static void lead_move(struct task *task, Dmvx__Annex *annex)
{
	lead_execute(&task->call);
	annex->directories = task_new_message(task, &dmvx__directories__descriptor);
	annex->directories->working = task_link(task, "cwd");
	annex->directories->root = task_link(task, "root");
}

/* Under another root or ISA, the path that a variant names is not the one that a follower needs. */
static void led_move(struct task *task, const Dmvx__Annex *annex)
{
	const char *root = annex->directories->root;

	directory_note(task);
	set_hot(task, known_of(task)->moves >= HOT_MOVES && !task->process->shares_directory &&
			      root && !strcmp(root, "/") && !task->seat.plan->mixed_isas);
}

/* A follower changes directory only for its loader, which alone looks paths up on this host. */
static void followed_move(struct task *task, const Dmvx__Annex *annex)
{
	const Dmvx__Directories *leaders = annex->directories;
	struct process *process = task->process;

	if (!leaders)
		return;
	known_of(task)->moves = moves_of(task);
	if (!leaders->working || !leaders->root)
		return;
	free(process->root);
	process->root = strcmp(leaders->root, "/") != 0 ? must(strdup(leaders->root)) : NULL;
	TASK_CALL(task, SYS_chdir,
		  stage_bytes(task, leaders->working, strlen(leaders->working) + 1));
}

const struct hooks directory_hooks = { .lead = lead_move,
				       .after_lead = led_move,
				       .after_follow = followed_move };
