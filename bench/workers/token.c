/*
 * What the other way of ordering shared memory would cost at the least: a token that a process
 * takes when it faults, and gives up at its next call. Prints the nanoseconds of processor time for
 * one fault that stops a traced process, with an mprotect to open the memory and one to close it.
 * The process makes those itself, so no further stop is counted.
 */
#include <err.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define ROUNDS 20000
#define SIZE 4096

static volatile long *shared;

static void open_memory(int signal)
{
	(void)signal;
	mprotect((void *)shared, SIZE, PROT_READ | PROT_WRITE);
}

static void touch_often(void)
{
	if (ptrace(PTRACE_TRACEME, 0, NULL, NULL) ||
	    sigaction(SIGSEGV, &(struct sigaction){ .sa_handler = open_memory }, NULL))
		err(1, "cannot be traced");
	for (int i = 0; i < ROUNDS; i++) {
		mprotect((void *)shared, SIZE, PROT_NONE);
		++*shared;
	}
	_exit(0);
}

static double seconds_of(int who)
{
	struct rusage usage;

	getrusage(who, &usage);
	return (double)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
	       (double)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e6;
}

int main(void)
{
	int status = 0;

	shared = mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	pid_t child = shared == MAP_FAILED ? -1 : fork();

	if (child < 0)
		err(1, "cannot start");
	if (!child)
		touch_often();
	while (waitpid(child, &status, 0) == child && WIFSTOPPED(status))
		ptrace(PTRACE_CONT, child, NULL, (long)WSTOPSIG(status));
	if (status || *shared != ROUNDS)
		errx(1, "the child failed");
	printf("%.0f\n", (seconds_of(RUSAGE_SELF) + seconds_of(RUSAGE_CHILDREN)) * 1e9 / ROUNDS);
}
