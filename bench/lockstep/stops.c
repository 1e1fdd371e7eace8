/*
 * bench-stops COUNT: what it costs a supervisor to see a call, by ptrace and by seccomp's user
 * notification. It waits in epoll, as a monitor must. Prints microseconds a call for each.
 */
#include <err.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "base/types.h"

static long count;

static long must(long result, const char *what)
{
	if (result < 0)
		err(1, "%s", what);
	return result;
}

static double now_us(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return (double)time.tv_sec * 1e6 + (double)time.tv_nsec / 1e3;
}

/* Its listener, if it has one, replaces its standard input. It stops once that is done. */
static _Noreturn void be_subject(u32 action)
{
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_getppid, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, action),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	bool notifies = action == SECCOMP_RET_USER_NOTIF;

	prctl(PR_SET_PDEATHSIG, SIGKILL);
	prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
	long listener = must(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER,
				     notifies ? SECCOMP_FILTER_FLAG_NEW_LISTENER : 0,
				     &(struct sock_fprog){ COUNT_OF(code), code }),
			     "seccomp");

	must(notifies ? dup2((int)listener, STDIN_FILENO) : ptrace(PTRACE_TRACEME, 0, NULL, NULL),
	     "cannot be supervised");
	raise(SIGSTOP);
	for (;;)
		syscall(SYS_getppid);
}

static pid_t start_subject(u32 action)
{
	pid_t pid = (pid_t)must(fork(), "fork");
	int status;

	if (!pid)
		be_subject(action);
	if (waitpid(pid, &status, WUNTRACED) != pid || !WIFSTOPPED(status))
		errx(1, "the subject did not start");
	return pid;
}

/* Ends the subject afterwards. */
static double time_calls(pid_t pid, int fd, void (*serve)(pid_t pid, int fd))
{
	struct epoll_event event = { .events = EPOLLIN };
	int poller = epoll_create1(0);
	double start = now_us();

	must(epoll_ctl(poller, EPOLL_CTL_ADD, fd, &event), "epoll_ctl");
	for (long i = 0; i < count; i++) {
		must(epoll_wait(poller, &event, 1, -1), "epoll_wait");
		serve(pid, fd);
	}
	double spent = now_us() - start;

	kill(pid, SIGKILL);
	waitpid(pid, NULL, 0);
	return spent / (double)count;
}

static void serve_stop(pid_t pid, int fd)
{
	struct signalfd_siginfo signal;
	struct __ptrace_syscall_info call;

	must(read(fd, &signal, sizeof(signal)), "read");
	if (waitpid(pid, NULL, WNOHANG) != pid)
		return;
	must(ptrace(PTRACE_GET_SYSCALL_INFO, pid, sizeof(call), &call), "ptrace");
	must(ptrace(PTRACE_CONT, pid, NULL, NULL), "ptrace");
}

static double by_ptrace(void)
{
	pid_t pid = start_subject(SECCOMP_RET_TRACE);
	sigset_t child;

	sigemptyset(&child);
	sigaddset(&child, SIGCHLD);
	sigprocmask(SIG_BLOCK, &child, NULL);
	must(ptrace(PTRACE_SETOPTIONS, pid, NULL, PTRACE_O_TRACESECCOMP), "ptrace");
	must(ptrace(PTRACE_CONT, pid, NULL, NULL), "ptrace");
	return time_calls(pid, signalfd(-1, &child, 0), serve_stop);
}

static void serve_notification(pid_t pid, int fd)
{
	struct seccomp_notif call = { 0 };
	struct seccomp_notif_resp reply = { .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE };

	(void)pid;
	must(ioctl(fd, SECCOMP_IOCTL_NOTIF_RECV, &call), "cannot receive a notification");
	reply.id = call.id;
	must(ioctl(fd, SECCOMP_IOCTL_NOTIF_SEND, &reply), "cannot answer a notification");
}

static double by_notification(void)
{
	pid_t pid = start_subject(SECCOMP_RET_USER_NOTIF);
	int listener = (int)must(pidfd_getfd(pidfd_open(pid, 0), STDIN_FILENO, 0), "pidfd_getfd");

	kill(pid, SIGCONT);
	return time_calls(pid, listener, serve_notification);
}

int main(int argc, char **argv)
{
	if (argc != 2 || (count = strtol(argv[1], NULL, 10)) < 1)
		errx(2, "usage: bench-stops COUNT");
	double traced = by_ptrace();

	printf("%.2f %.2f\n", traced, by_notification());
	return 0;
}
