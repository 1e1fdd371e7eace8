/* What a connector that has been taken over can still ask of the kernel. */
#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/unit/unit.h"

#include "connector/pump/confine.h"

/* In a child, which cannot print: its status is the line that failed. */
#define HOLDS(condition) ((condition) ? (void)0 : _exit(__LINE__))
#define REFUSED(call) HOLDS((long)(call) == -1 && errno == EPERM)

static void expect_child_to_pass(void (*body)(void))
{
	pid_t child = fork();
	int status;

	if (!child) {
		body();
		_exit(0);
	}
	assert_int_equal(waitpid(child, &status, 0), child);
	assert_true(WIFEXITED(status));
	assert_int_equal(WEXITSTATUS(status), 0);
}

static void try_calls(void)
{
	pid_t monitor = getppid();
	struct error error;
	int ends[2], waiting;

	HOLDS(!socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
	HOLDS(confine_privileges(&error) && confine_connector(monitor, &error));
	HOLDS(send(ends[0], "x", 1, 0) == 1 && recv(ends[1], &waiting, 1, 0) == 1);
	HOLDS(!kill(monitor, SIGCONT));
	void *page = mmap(NULL, 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	HOLDS(page != MAP_FAILED);
	REFUSED(open("/dev/null", O_RDONLY));
	REFUSED(socket(AF_UNIX, SOCK_STREAM, 0));
	REFUSED(send(ends[0], "x", 1, MSG_FASTOPEN));
	REFUSED(sendmsg(ends[0], &(struct msghdr){ 0 }, MSG_FASTOPEN));
	REFUSED(execl("/bin/false", "false", NULL));
	REFUSED(fork());
	REFUSED(mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
	REFUSED(mprotect(page, 1, PROT_READ | PROT_EXEC));
	REFUSED(kill(monitor, SIGWINCH));
	REFUSED(kill(getpid(), SIGCONT));
	REFUSED(fcntl(ends[0], F_SETOWN, monitor));
	REFUSED(ioctl(ends[0], FIONREAD, &waiting));
}

static void a_connector_can_only_move_bytes(void **state)
{
	(void)state;
	expect_child_to_pass(try_calls);
}

static void look_at_capabilities(void)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct had[2], has[2];
	u32 kept = 1U << CAP_DAC_OVERRIDE | 1U << CAP_SYS_PTRACE;
	struct error error;

	HOLDS(!syscall(SYS_capget, &header, had));
	HOLDS(confine_daemon(&error));
	HOLDS(!syscall(SYS_capget, &header, has));
	HOLDS(has[0].permitted == (had[0].permitted & kept) && !has[1].permitted);
	HOLDS(prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) == 1);
}

static void a_daemon_keeps_two_capabilities_at_most(void **state)
{
	(void)state;
	expect_child_to_pass(look_at_capabilities);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_connector_can_only_move_bytes),
		cmocka_unit_test(a_daemon_keeps_two_capabilities_at_most),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
