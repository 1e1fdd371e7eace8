/* A chdir that skips lockstep must not let one variant steer the calls that are agreed. */
#include <dlfcn.h>
#include <limits.h>
#include <sched.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "engine/directory.h"
#include "tests/programs/guards/window.h"

#include "tests/programs/divergence/odd.h"

#define PROCESS "--set monitor.level=process"
#define ENOUGH_MOVES 20

static char home[PATH_MAX];

static const char *below_home(const char *name)
{
	static char path[2 * PATH_MAX];

	snprintf(path, sizeof(path), "%s/%s", home, name);
	return path;
}

/* Ends at home. */
static void move_often(int times)
{
	CHECK(getcwd(home, sizeof(home)));
	for (int i = 0; i < times; i++) {
		OK(chdir("/"));
		OK(chdir(home));
	}
}

static void expect_to_be_in(const char *name)
{
	char path[PATH_MAX];

	make_file("made", "here");
	snprintf(path, sizeof(path), "%s/made", name);
	expect_file(below_home(path), "here");
}

CASE(frequent_moves, .options = PROCESS, .counters = ".calls.lockstep < 100")
{
	OK(mkdir("inner", 0700));
	move_often(HOT_CALLS);
	OK(chdir(below_home("inner")));
	FAILS(chdir(below_home("missing")), ENOENT);
	expect_to_be_in("inner");
	OK(chdir(home));
	OK(chdir("inner"));
	OK(unlink("made"));
}

static void expect_to_be_inner(void)
{
	expect_to_be_in("inner");
}

CASE(child_inherits_the_move, .options = PROCESS)
{
	OK(mkdir("inner", 0700));
	move_often(ENOUGH_MOVES);
	OK(chdir(below_home("inner")));
	expect_exit(start_child(expect_to_be_inner), 0);
	OK(chdir("/bin"));
	execl("./true", "true", NULL);
	CHECK(false);
}

CASE(loader_follows_the_move, .options = PROCESS)
{
	Dl_info libc;

	move_often(ENOUGH_MOVES);
	CHECK(dladdr(dlsym(RTLD_DEFAULT, "gnu_get_libc_version"), &libc));
	OK(chdir(
		strndupa(libc.dli_fname, (size_t)(strrchr(libc.dli_fname, '/') - libc.dli_fname))));
	CHECK(dlopen("./libresolv.so.2", RTLD_NOW));
}

static void do_nothing(void)
{
}

CASE(directory_is_removed, .options = PROCESS)
{
	OK(mkdir("inner", 0700));
	move_often(ENOUGH_MOVES);
	OK(chdir(below_home("inner")));
	OK(rmdir(below_home("inner")));
	expect_exit(start_child(do_nothing), 0);
	FAILS(mkdir("made", 0700), ENOENT);
}

CASE(move_outlasts_own_rename, .options = PROCESS)
{
	char old[2 * PATH_MAX];

	OK(mkdir("old", 0700));
	move_often(ENOUGH_MOVES);
	snprintf(old, sizeof(old), "%s", below_home("old"));
	OK(chdir(old));
	OK(rename(old, below_home("new")));
	expect_to_be_in("new");
}

/* The kernel reads none of the path, so the residue there must not count as a relative one. */
CASE(unnamed_socket_after_a_move, .options = PROCESS)
{
	struct sockaddr_un address;

	move_often(1);
	memset(&address, is_leader() ? '/' : 'x', sizeof(address));
	address.sun_family = AF_UNIX;
	OK(bind(OK(socket(AF_UNIX, SOCK_STREAM, 0)), &address, sizeof(address.sun_family)));
}

static int move_inward(void *unused)
{
	(void)unused;
	return chdir(below_home("inner"));
}

CASE(another_process_shares_the_directory, .options = PROCESS)
{
	static char stack[1 << 16];

	OK(mkdir("inner", 0700));
	move_often(ENOUGH_MOVES);
	expect_exit(OK(clone(move_inward, stack + sizeof(stack), CLONE_FS | SIGCHLD, NULL)), 0);
	expect_to_be_in("inner");
}

ODD_CASE(frequent_move_is_compared, .options = PROCESS, .kind = "argument")
{
	move_often(ENOUGH_MOVES);
	OK(chdir(is_odd() ? "/" : home));
	take_effect();
}

/* The rest change the leader's note, as one could that has moved through the gate unrecorded. */
static struct whereabouts *find_whereabouts(void)
{
	return (struct whereabouts *)(find_window() + WINDOW_DIRECTORY);
}

CASE(hidden_move, .options = PROCESS, TAMPERS)
{
	struct whereabouts *note = find_whereabouts();

	move_often(ENOUGH_MOVES);
	OK(chdir("/"));
	OK(chdir("."));
	OK(chdir(home));
	note->moves--;
	take_effect();
}

CASE(move_hidden_by_the_leader_alone, .options = PROCESS, .monitored_only = true,
     .kind = "argument")
{
	struct whereabouts *note = find_whereabouts();

	move_often(ENOUGH_MOVES);
	OK(chdir("."));
	OK(chdir("/"));
	note->moves -= is_leader();
	take_effect();
}

CASE(forged_move, .options = PROCESS, .monitored_only = true, .kind = "argument")
{
	struct whereabouts *note = find_whereabouts();

	move_often(ENOUGH_MOVES);
	OK(chdir("/"));
	if (is_leader())
		memcpy(note->path, home, sizeof(home));
	take_effect();
}

CASE(hidden_first_move, .options = PROCESS, TAMPERS)
{
	struct whereabouts *note = find_whereabouts();

	for (int i = 0; i < 3; i++)
		syscall(SYS_getpid);
	note->is_hot = true;
	OK(syscall(SYS_chdir, "/"));
	note->moves--;
	take_effect();
}

CASE(hidden_move_before_chroot, .options = PROCESS, .needs = needs_root, TAMPERS)
{
	struct whereabouts *note = find_whereabouts();

	move_often(ENOUGH_MOVES);
	OK(chdir("."));
	OK(chdir("/"));
	note->moves--;
	OK(chroot("/"));
}

CASE(not_where_it_was_agreed, .options = PROCESS, .monitored_only = true, .notice = "no longer at")
{
	struct whereabouts *note = find_whereabouts();

	OK(mkdir("inner", 0700));
	move_often(ENOUGH_MOVES);
	memcpy(note->path, below_home("inner"), strlen(below_home("inner")) + 1);
	FAILS(mkdir("made", 0700), ENOENT);
	OK(chdir("/"));
	OK(chdir(home));
	FAILS(access("made", F_OK), ENOENT);
	OK(mkdir("made", 0700));
}
