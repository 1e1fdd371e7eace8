/* A program's own seccomp filter and Landlock rules hold as they do natively. */
#include <linux/filter.h>
#include <linux/landlock.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <time.h>

#include "tests/programs/divergence/odd.h"

#define NOBODY 65534

static long add_filter(struct sock_filter *code, size_t length, unsigned flags)
{
	OK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
	return syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags,
		       &(struct sock_fprog){ (unsigned short)length, code });
}

static void answer(unsigned number, unsigned action, unsigned flags)
{
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, action),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};

	OK(add_filter(code, LENGTH(code), flags));
}

static long ask_parent(void)
{
	return syscall(SYS_getppid);
}

static void warm_up(void)
{
	for (int i = 0; i < 10; i++)
		OK(ask_parent());
}

static void expect_refusal(void)
{
	FAILS(ask_parent(), EDOM);
}

CASE(fails_a_hot_call)
{
	warm_up();
	answer(SYS_getppid, SECCOMP_RET_ERRNO | EDOM, 0);
	expect_refusal();
	expect_exit(start_child(expect_refusal), 0);
}

CASE(fails_a_private_call)
{
	char *page = map(PAGE, MAP_PRIVATE, -1);

	answer(SYS_munmap, SECCOMP_RET_ERRNO | EDOM, 0);
	FAILS(munmap(page, PAGE), EDOM);
	page[0] = 1;
}

CASE(kills, .status = 128 + SIGSYS)
{
	handle(SIGSYS, count_signal, 0);
	answer(SYS_mkdirat, SECCOMP_RET_KILL_THREAD, 0);
	mkdirat(AT_FDCWD, "made", 0700);
}

CASE(lasts_through_exec, .status = 128 + SIGSYS)
{
	answer(SYS_uname, SECCOMP_RET_KILL_PROCESS, 0);
	execlp("uname", "uname", NULL);
}

static void on_trap(int signal, siginfo_t *info, void *context)
{
	(void)context;
	CHECK(info->si_syscall == SYS_getppid && info->si_errno == 7 && info->si_code == 1);
	count_signal(signal);
}

CASE(traps, .status = 128 + SIGSYS)
{
	handle_with_info(SIGSYS, on_trap, 0);
	answer(SYS_getppid, SECCOMP_RET_TRAP | 7, 0);
	ask_parent();
	ask_parent();
	CHECK(signals_counted == 2);
	put(STDOUT_FILENO, "handled\n");
	mask_signal(SIG_BLOCK, SIGSYS);
	ask_parent();
}

CASE(strictest_wins)
{
	answer(SYS_getppid, SECCOMP_RET_ERRNO | EPERM, 0);
	answer(SYS_getppid, SECCOMP_RET_ERRNO | EDOM, 0);
	answer(SYS_getppid, SECCOMP_RET_TRACE, 0);
	expect_refusal();
}

/* It allows none of the calls that dmvx makes in the task, nor the clock's. */
CASE(allows_almost_nothing)
{
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_write, 2, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit_group, 1, 0),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};

	OK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
	OK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){ LENGTH(code), code }));
	CHECK(time(NULL) > 0);
	put(STDOUT_FILENO, "confined\n");
	_exit(0);
}

static struct channel go, ready;

static void *ask_when_told(void *refused)
{
	warm_up();
	expect_text(go.in, "go");
	CHECK((ask_parent() < 0) == !!refused);
	return NULL;
}

static void filter_beside_thread(unsigned flags)
{
	go = make_pipe();
	pthread_t thread = start_thread(ask_when_told, (void *)(uintptr_t)flags);

	nap(50);
	answer(SYS_getppid, SECCOMP_RET_ERRNO | EDOM, flags);
	put(go.out, "go");
	join_thread(thread);
}

CASE(binds_one_thread)
{
	filter_beside_thread(0);
}

CASE(binds_every_thread)
{
	filter_beside_thread(SECCOMP_FILTER_FLAG_TSYNC);
}

/* The site is patched by then, but the pipe's first use is still the leader's monitor's. */
static void *read_from_hot_site(void *unused)
{
	int zeros = OK(open("/dev/zero", O_RDONLY));
	char byte;

	for (int i = 0; i < 10; i++)
		OK(read(zeros, &byte, 1));
	put(ready.out, "ready");
	CHECK(read(go.in, &byte, 1) == 1 || errno == EDOM);
	FAILS(read(zeros, &byte, 1), EDOM);
	return unused;
}

CASE(spares_a_blocked_call)
{
	go = make_pipe();
	ready = make_pipe();
	pthread_t thread = start_thread(read_from_hot_site, NULL);

	expect_text(ready.in, "ready");
	nap(100);
	answer(SYS_read, SECCOMP_RET_ERRNO | EDOM, SECCOMP_FILTER_FLAG_TSYNC);
	put(go.out, "g");
	join_thread(thread);
}

/* The monitor adds a filter of its own to every thread for this. */
static void map_a_file(void)
{
	char *page = map(PAGE, MAP_SHARED, make_file("mapped", "old"));

	page[0] = 'O';
	OK(munmap(page, PAGE));
	expect_file("mapped", "Old");
}

CASE(one_thread_filters_and_maps)
{
	go = make_pipe();
	pthread_t thread = start_thread(ask_when_told, NULL);

	nap(50);
	answer(SYS_getppid, SECCOMP_RET_ERRNO | EDOM, 0);
	map_a_file();
	put(go.out, "go");
	join_thread(thread);
}

static void *filter_and_wait(void *unused)
{
	answer(SYS_getppid, SECCOMP_RET_ERRNO | EDOM, 0);
	put(ready.out, "ready");
	expect_text(go.in, "go");
	expect_refusal();
	return unused;
}

static void beside_filtered_thread(void (*run)(void))
{
	go = make_pipe();
	ready = make_pipe();
	pthread_t thread = start_thread(filter_and_wait, NULL);

	expect_text(ready.in, "ready");
	run();
	warm_up();
	put(go.out, "go");
	join_thread(thread);
}

CASE(another_thread_maps)
{
	beside_filtered_thread(map_a_file);
}

static void fail_to_synchronise(void)
{
	struct sock_filter allows = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);

	CHECK(add_filter(&allows, 1, SECCOMP_FILTER_FLAG_TSYNC) > 0);
	FAILS(add_filter(&allows, 1, SECCOMP_FILTER_FLAG_TSYNC | SECCOMP_FILTER_FLAG_TSYNC_ESRCH),
	      ESRCH);
}

CASE(replaces_no_threads_filter)
{
	beside_filtered_thread(fail_to_synchronise);
}

/* Under root, dmvx-run leaves no_new_privs off, and any later filter needs that or privilege. */
CASE(strict_after_dropping_root, .needs = needs_root)
{
	OK(setuid(NOBODY));
	/* Not where a container has given it a filter already. */
	CHECK(!prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT) || errno == EINVAL);
	syscall(SYS_exit, 0);
}

CASE(bad_programs)
{
	struct sock_filter runs_off[] = { BPF_STMT(BPF_JMP | BPF_JA, 1), BPF_STMT(BPF_RET, 0) };
	struct sock_filter reads_far[] = { BPF_STMT(BPF_LD | BPF_ABS, 64), BPF_STMT(BPF_RET, 0) };

	FAILS(add_filter(runs_off, 2, 0), EINVAL);
	FAILS(add_filter(reads_far, 2, 0), EINVAL);
	FAILS(add_filter(reads_far, 0, 0), EINVAL);
	FAILS(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, NULL), EFAULT);
}

ODD_CASE(hides_no_call, .kind = "call")
{
	answer(SYS_getppid, SECCOMP_RET_ERRNO | EDOM, 0);
	if (is_odd())
		ask_parent();
	take_effect();
}

/* Only that very string may be given to chdir, as in Tor's sandbox. */
static void allow_one_path(const char *path, unsigned number, unsigned error)
{
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 5),
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args) + 4),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, (uint32_t)((uintptr_t)path >> 32), 0, 2),
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, (uint32_t)(uintptr_t)path, 1, 0),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | error),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};

	OK(add_filter(code, LENGTH(code), 0));
}

CASE(holds_an_address)
{
	const char *path = strdup(".");

	allow_one_path(path, SYS_chdir, EDOM);
	OK(chdir(path));
	FAILS(chdir("."), EDOM);
}

/* With so much mapped, every number is the lower half of some address. */
ODD_CASE(differs_in_a_number, .kind = "argument")
{
	CHECK(mmap(NULL, MEBIBYTES(4096), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) !=
	      MAP_FAILED);
	allow_one_path(".", is_odd() ? SYS_chroot : SYS_chdir, EDOM);
	take_effect();
}

ODD_CASE(differs_in_an_answer, .kind = "argument")
{
	allow_one_path(".", SYS_chdir, is_odd() ? ERANGE : EDOM);
	take_effect();
}

ODD_CASE(holds_another_address, .kind = "call")
{
	static const char path[] = "./.";

	allow_one_path(is_odd() ? path + 2 : path, SYS_chdir, EDOM);
	OK(chdir(path));
	take_effect();
}

static void die_if_odd(void)
{
	answer(SYS_getppid, SECCOMP_RET_KILL_PROCESS, 0);
	if (is_odd())
		ask_parent();
}

ODD_CASE(hides_no_call_that_kills, .kind = "call")
{
	OK(waitpid(start_child(die_if_odd), NULL, 0));
	take_effect();
}

static void needs_landlock(void)
{
	if (syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION) < 1)
		skip("this kernel has no Landlock");
}

CASE(landlock, .needs = needs_landlock)
{
	struct landlock_ruleset_attr handled = { .handled_access_fs = LANDLOCK_ACCESS_FS_MAKE_DIR };
	int ruleset = (int)OK(syscall(SYS_landlock_create_ruleset, &handled, sizeof(handled), 0));

	OK(mkdir("free", 0700));
	struct landlock_path_beneath_attr rule = { LANDLOCK_ACCESS_FS_MAKE_DIR,
						   OK(open("free", O_PATH)) };

	OK(syscall(SYS_landlock_add_rule, ruleset, LANDLOCK_RULE_PATH_BENEATH, &rule, 0));
	OK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
	OK(syscall(SYS_landlock_restrict_self, ruleset, 0));
	OK(mkdir("free/made", 0700));
	FAILS(mkdir("made", 0700), EACCES);
}
