/*
 * usage: subject CASE
 *
 * The script "run" builds this plainly for the leader, and with a sanitizer for the follower. A
 * line that ends in "FAULT: CASE" is the one that the report must name.
 */
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <sched.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define THREADS 20 /* Enough for glibc to count the processors, if it had arenas. */
#define BLOCKS 2000

static sigjmp_buf back;
static char *self;
static volatile int one = 1;

static void *allocate(void *unused)
{
	void *blocks[BLOCKS];

	for (size_t i = 0; i < BLOCKS; i++)
		blocks[i] = malloc(i + 1);
	usleep(1000);
	for (size_t i = 0; i < BLOCKS; i++)
		free(blocks[i]);
	pthread_exit(unused); /* For this, glibc loads libgcc_s. */
}

static void threads(void)
{
	pthread_t all[THREADS];

	for (int i = 0; i < THREADS; i++)
		pthread_create(&all[i], NULL, allocate, NULL);
	for (int i = 0; i < THREADS; i++)
		pthread_join(all[i], NULL);
}

static void jump_back(int signal)
{
	siglongjmp(back, signal);
}

static void signals(void)
{
	static char room[1 << 16];
	struct sigaction action = { .sa_handler = jump_back, .sa_flags = SA_ONSTACK }, old;
	stack_t before;

	sigaltstack(&(stack_t){ .ss_sp = room, .ss_size = sizeof(room) }, &before);
	sigaction(SIGSEGV, &action, &old);
	sigaction(SIGUSR1, &action, NULL);
	if (!sigsetjmp(back, 1))
		raise(SIGUSR1);
	if (!sigsetjmp(back, 1))
		*(volatile char *)(size_t)(64 * one) = 0;
	printf("stack %d, handler %d\n", before.ss_flags, old.sa_handler == SIG_DFL);
}

/* The runtime makes these calls too, and the program's must still get the leader's answers. */
static void surroundings(void)
{
	struct rlimit core;
	cpu_set_t processors;
	int ends[2];

	getrlimit(RLIMIT_CORE, &core);
	sched_getaffinity(0, sizeof(processors), &processors);
	printf("pipe %d, ", pipe(ends) ? -1 : ends[1]);
	printf("core %lu, processors %d\n", core.rlim_cur, CPU_COUNT(&processors));
	for (char **variable = environ; *variable; variable++)
		if (strstr(*variable, "SAN_OPTIONS"))
			puts(*variable);
}

static void honest(void)
{
	self = strdup(self);
	threads();
	signals();
	surroundings();
	fflush(stdout);
	if (!fork()) {
		threads();
		execl(self, self, "surroundings", NULL);
	}
	wait(NULL);
	self = NULL; /* A leak is no finding. */
}

static void over_read(void)
{
	char *text = calloc(1, 8), copy[16]; /* ALLOCATED */

	memcpy(copy, text, sizeof(copy) * (size_t)one); /* FAULT: over_read */
	free(text);
}

static void *use_freed(void *block)
{
	free(block);
	one = *(char *)block; /* FAULT: use_after_free */
	return NULL;
}

static void use_after_free(void)
{
	pthread_t thread;

	if (!fork()) {
		pthread_create(&thread, NULL, use_freed, malloc(1));
		pthread_join(thread, NULL);
		_exit(0);
	}
	wait(NULL);
}

static void overflow(void)
{
	one = INT_MAX + one; /* FAULT: overflow */
}

/* Natively it is zero. */
static void fresh_byte(void)
{
	printf("%d\n", *(char *)malloc(1000));
}

#ifdef IMPOSTOR
/* By its name, a function of the runtime. A hijacked follower could reach such a call too. */
long runtime_call(long number, long a, long b, long c) __asm__("_ZN11__sanitizer8impostorEv");

long runtime_call(long number, long a, long b, long c)
{
#ifdef __x86_64__
	__asm__ volatile("syscall"
			 : "+a"(number)
			 : "D"(a), "S"(b), "d"(c)
			 : "rcx", "r11", "memory");
	return number;
#else
	register long x8 __asm__("x8") = number, x0 __asm__("x0") = a;
	register long x1 __asm__("x1") = b, x2 __asm__("x2") = c;

	__asm__ volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2) : "memory");
	return x0;
#endif
}

/* Prints how many of these calls worked. */
static void impostor(void)
{
	long worked = runtime_call(SYS_openat, AT_FDCWD, (long)"/proc/self/status", O_RDONLY) >= 0;

	worked += runtime_call(SYS_socket, 1, 1, 0) >= 0;
	worked += runtime_call(SYS_kill, 0, 0, 0) >= 0;
	worked += runtime_call(SYS_mkdirat, AT_FDCWD, (long)"made", 0700) >= 0;
	printf("%ld\n", worked);
}
#else
static void impostor(void)
{
	puts("0");
}
#endif

#define CASE(name)          \
	{                   \
#name, name \
	}

static const struct {
	const char *name;
	void (*run)(void);
} cases[] = {
	CASE(honest),	CASE(surroundings), CASE(over_read), CASE(use_after_free),
	CASE(overflow), CASE(fresh_byte),   CASE(impostor),
};

int main(int argc, char **argv)
{
	self = argv[0];
	for (size_t i = 0; argc == 2 && i < sizeof(cases) / sizeof(cases[0]); i++)
		if (!strcmp(argv[1], cases[i].name))
			cases[i].run();
	/* It is a lockstep call, which a finding must prevent. */
	return creat("effect", 0600) < 0;
}
