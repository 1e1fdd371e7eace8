#include <sys/socket.h>
#include <sys/time.h>
#include <time.h>

#include "tests/programs/check.h"

#define TICK_MICROSECONDS 20000

/* Each variant's code has a range of its own: the leader's first, then each follower's. */
#define CODE_RANGE_SHIFT 40
#define LEADER_CODE_RANGE 0x20

volatile sig_atomic_t signals_counted;

struct channel make_pipe(void)
{
	int ends[2];

	OK(pipe(ends));
	return (struct channel){ ends[0], ends[1] };
}

struct channel make_named_pipe(void)
{
	OK(mkfifo("fifo", 0600));
	int in = OK(open("fifo", O_RDONLY | O_NONBLOCK)), out = OK(open("fifo", O_WRONLY));

	OK(fcntl(in, F_SETFL, 0) | unlink("fifo"));
	return (struct channel){ in, out };
}

struct channel make_socket_pair(int type)
{
	int ends[2];

	OK(socketpair(AF_UNIX, type, 0, ends));
	return (struct channel){ ends[0], ends[1] };
}

int make_file(const char *path, const char *text)
{
	int fd = OK(open(path, O_RDWR | O_CREAT | O_TRUNC, 0644));

	if (*text)
		CHECK(pwrite(fd, text, strlen(text), 0) == (ssize_t)strlen(text));
	return fd;
}

void put(int fd, const char *text)
{
	CHECK(write(fd, text, strlen(text)) == (ssize_t)strlen(text));
}

void expect_text(int fd, const char *text)
{
	char bytes[256];
	size_t size = strlen(text);

	CHECK(size <= sizeof(bytes));
	CHECK(read(fd, bytes, size) == (ssize_t)size);
	consume(bytes, size);
	CHECK(!memcmp(bytes, text, size));
}

void expect_end(int fd)
{
	char byte;

	CHECK(read(fd, &byte, 1) == 0);
}

void expect_file(const char *path, const char *text)
{
	int fd = OK(open(path, O_RDONLY));

	expect_text(fd, text);
	expect_end(fd);
	OK(close(fd));
}

void *map(size_t size, int flags, int fd)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE,
			    flags | (fd < 0 ? MAP_ANONYMOUS : 0), fd, 0);

	CHECK(memory != MAP_FAILED);
	return memory;
}

char *make_pattern(size_t size)
{
	char *bytes = map(size, MAP_PRIVATE, -1);

	for (size_t i = 0; i < size; i++)
		bytes[i] = (char)(i * 2654435761U >> 19);
	return bytes;
}

void fill_with_residue(void *object, size_t size)
{
	uintptr_t address = (uintptr_t)&fill_with_residue;

	for (size_t i = 0; i < size; i++)
		((unsigned char *)object)[i] = (unsigned char)(address >> 40 ^ address >> 12) + i;
}

char *find_mapping(const char *text)
{
	FILE *maps = fopen("/proc/self/maps", "re");
	char line[4096];
	void *start = NULL;

	CHECK(maps);
	while (!start && fgets(line, sizeof(line), maps))
		if (strstr(line, text))
			CHECK(sscanf(line, "%p", &start) == 1);
	CHECK(fclose(maps) == 0);
	return start;
}

pid_t start_child(void (*run)(void))
{
	pid_t child = OK(fork());

	if (child)
		return child;
	run();
	_exit(0);
}

static int wait_for(pid_t child)
{
	int status;

	CHECK(waitpid(child, &status, 0) == child);
	CONSUME(status);
	return status;
}

void expect_exit(pid_t child, int code)
{
	CHECK(wait_for(child) == W_EXITCODE(code, 0));
}

void expect_death(pid_t child, int signal)
{
	int status = wait_for(child);

	CHECK(WIFSIGNALED(status) && WTERMSIG(status) == signal);
}

void sleep_forever(void)
{
	for (;;)
		pause();
}

void spin_forever(void)
{
	for (;;)
		;
}

void crash(void)
{
	volatile int *volatile nowhere = NULL;

	*nowhere = 1;
	_exit(1);
}

pthread_t start_thread(void *(*run)(void *), void *argument)
{
	pthread_t thread;

	CHECK(pthread_create(&thread, NULL, run, argument) == 0);
	return thread;
}

void *join_thread(pthread_t thread)
{
	void *result;

	CHECK(pthread_join(thread, &result) == 0);
	return result;
}

void handle(int signal, void (*handler)(int), int flags)
{
	OK(sigaction(signal, &(struct sigaction){ .sa_handler = handler, .sa_flags = flags },
		     NULL));
}

void handle_with_info(int signal, void (*handler)(int, siginfo_t *, void *), int flags)
{
	struct sigaction action = { .sa_sigaction = handler, .sa_flags = flags | SA_SIGINFO };

	OK(sigaction(signal, &action, NULL));
}

sigset_t only_signal(int signal)
{
	sigset_t set = { 0 };

	OK(sigaddset(&set, signal));
	return set;
}

void mask_signal(int how, int signal)
{
	sigset_t set = only_signal(signal);

	CHECK(pthread_sigmask(how, &set, NULL) == 0);
}

void count_signal(int signal)
{
	(void)signal;
	signals_counted++;
}

static void set_timer(long first, long interval)
{
	struct itimerval timer = { .it_value.tv_usec = first, .it_interval.tv_usec = interval };

	OK(setitimer(ITIMER_REAL, &timer, NULL));
}

void alarm_once(long microseconds)
{
	set_timer(microseconds, 0);
}

void start_ticking(void)
{
	set_timer(TICK_MICROSECONDS, TICK_MICROSECONDS);
}

void stop_ticking(void)
{
	set_timer(0, 0);
}

int64_t monotonic_nanoseconds(void)
{
	struct timespec now;

	OK(clock_gettime(CLOCK_MONOTONIC, &now));
	return now.tv_sec * 1000000000 + now.tv_nsec;
}

void nap(long milliseconds)
{
	OK(nanosleep(&(struct timespec){ .tv_nsec = milliseconds * 1000000 }, NULL));
}

void needs_root(void)
{
	if (geteuid())
		skip("only root can change its root directory or its credentials");
}

uintptr_t variant_number(void)
{
	return ((uintptr_t)&variant_number >> CODE_RANGE_SHIFT) - LEADER_CODE_RANGE;
}

bool is_leader(void)
{
	return variant_number() == 0;
}

void take_effect(void)
{
	OK(rename("pending", "effect"));
}
