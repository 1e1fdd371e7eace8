/* A program sees its own limits and is bound by them, whatever dmvx needs in its process. */
#include <sys/resource.h>

#include "tests/programs/check.h"

#define NOBODY 65534

static void expect_limit(int resource, rlim_t most)
{
	struct rlimit limit;

	OK(getrlimit(resource, &limit));
	CHECK(limit.rlim_cur == most && limit.rlim_max == most);
}

static void set_limit(int resource, rlim_t most)
{
	OK(setrlimit(resource, &(struct rlimit){ most, most }));
	expect_limit(resource, most);
}

static void become_unprivileged(void)
{
	if (!getuid())
		OK(setuid(NOBODY));
}

static bool can_map(size_t size)
{
	void *at = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	return at != MAP_FAILED && !munmap(at, size);
}

static void expect_200_mib(void)
{
	CHECK(can_map(MEBIBYTES(180)) && !can_map(MEBIBYTES(200)));
}

static void do_nothing(void)
{
}

CASE(limit_address_space)
{
	set_limit(RLIMIT_AS, MEBIBYTES(200));
	expect_200_mib();
	expect_exit(start_child(expect_200_mib), 0);
	CHECK(!system("ulimit -v; ulimit -Hv; grep address /proc/self/limits"));
	/* Below what the process already has. */
	set_limit(RLIMIT_AS, 0);
	expect_exit(start_child(do_nothing), 0);
}

CASE(limit_data)
{
	set_limit(RLIMIT_DATA, MEBIBYTES(200));
	expect_200_mib();
	set_limit(RLIMIT_DATA, MEBIBYTES(8));
	CHECK(!system("ulimit -d"));
}

static void expect_no_descriptors(void)
{
	expect_limit(RLIMIT_NOFILE, 0);
	FAILS(dup(STDIN_FILENO), EMFILE);
	FAILS(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 1, 1 }), EPERM);
	FAILS(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 1, 0 }), EINVAL);
}

static void exec_without_descriptors(void)
{
	OK(execl("/bin/true", "true", NULL));
}

CASE(limit_no_descriptors)
{
	int file = make_file("file", "text");

	for (int i = 0; i < 40; i++)
		OK(dup(file));
	become_unprivileged();
	set_limit(RLIMIT_NOFILE, 0);
	expect_no_descriptors();
	expect_exit(start_child(expect_no_descriptors), 0);
	CHECK(!strcmp(map(PAGE, MAP_PRIVATE, file), "text"));
	expect_exit(start_child(exec_without_descriptors), 127);
}

static void sandbox_itself(void)
{
	int file = make_file("file", "");

	become_unprivileged();
	handle(SIGXFSZ, count_signal, 0);
	set_limit(RLIMIT_FSIZE, 0);
	expect_exit(start_child(do_nothing), 0);
	set_limit(RLIMIT_NOFILE, 0);
	set_limit(RLIMIT_NPROC, 0);
	FAILS(write(file, "x", 1), EFBIG);
	CHECK(signals_counted == 1);
	FAILS(fork(), EAGAIN);
}

CASE(limit_as_a_sandbox_does)
{
	expect_exit(start_child(sandbox_itself), 0);
}

static struct channel go;

static void await_200_mib(void)
{
	expect_text(go.in, "go");
	expect_limit(RLIMIT_AS, MEBIBYTES(200));
	expect_200_mib();
}

CASE(limit_set_by_parent)
{
	go = make_pipe();
	pid_t child = start_child(await_200_mib);

	OK(prlimit(child, RLIMIT_AS, &(struct rlimit){ MEBIBYTES(200), MEBIBYTES(200) }, NULL));
	put(go.out, "go");
	expect_exit(child, 0);
}

static long status_figure(const char *name)
{
	static char text[4096];
	int fd = OK(open("/proc/self/status", O_RDONLY));

	text[OK(read(fd, text, sizeof(text) - 1))] = '\0';
	return strtol(strstr(text, name) + strlen(name), NULL, 10);
}

static void lock_everything(void)
{
	map(MEBIBYTES(1), MAP_PRIVATE | MAP_ANONYMOUS, -1);

	FAILS(mlockall(0), EINVAL);
	OK(mlockall(MCL_CURRENT | MCL_FUTURE));
	long locked = status_figure("VmLck:");

	CHECK(locked > 1024 && locked < 8192 && status_figure("RssAnon:") >= 1024);
	CHECK(status_figure("VmRSS:") < 16384);
	map(MEBIBYTES(1), MAP_PRIVATE | MAP_ANONYMOUS, -1);
	CHECK(status_figure("VmLck:") >= locked + 1024);
}

static void needs_8_mib_locked(void)
{
	struct rlimit limit;

	OK(getrlimit(RLIMIT_MEMLOCK, &limit));
	if (limit.rlim_max < MEBIBYTES(8))
		skip("the hard limit on locked memory is below 8 MiB");
}

static void lock_everything_unprivileged(void)
{
	become_unprivileged();
	set_limit(RLIMIT_MEMLOCK, MEBIBYTES(8));
	lock_everything();
	CHECK(!can_map(MEBIBYTES(8)));
	OK(munlockall());
	CHECK(can_map(MEBIBYTES(8)));
	set_limit(RLIMIT_MEMLOCK, PAGE);
	FAILS(mlockall(MCL_CURRENT), ENOMEM);
}

CASE(lock_all_memory, .needs = needs_8_mib_locked)
{
	OK(setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){ MEBIBYTES(8), MEBIBYTES(8) }));
	expect_exit(start_child(lock_everything), 0);
	expect_exit(start_child(lock_everything_unprivileged), 0);
}

static void allocate_while_locked(void)
{
	become_unprivileged();
	set_limit(RLIMIT_MEMLOCK, MEBIBYTES(8));
	OK(mlockall(MCL_CURRENT | MCL_FUTURE));
	for (size_t size = 16; size < KIBIBYTES(512); size += size / 4) {
		char *volatile block = malloc(size);

		CHECK(block);
		free(block);
	}
}

CASE(allocate_in_locked_memory, .needs = needs_8_mib_locked)
{
	expect_exit(start_child(allocate_while_locked), 0);
}

CASE(full_signal_queue)
{
	int queued = 0;

	handle(SIGRTMIN, count_signal, 0);
	handle(SIGUSR1, count_signal, 0);
	mask_signal(SIG_BLOCK, SIGRTMIN);
	set_limit(RLIMIT_SIGPENDING, 20);
	while (!sigqueue(getpid(), SIGRTMIN, (union sigval){ 0 }))
		queued++;
	CHECK(errno == EAGAIN && queued <= 20);
	set_limit(RLIMIT_SIGPENDING, 0);
	OK(raise(SIGUSR1));
	mask_signal(SIG_UNBLOCK, SIGRTMIN);
	CHECK(signals_counted == queued + 1);
}

CASE(range_beyond_memory)
{
	FAILS(munmap(NULL, SIZE_MAX), EINVAL);
	FAILS(munmap(NULL, SIZE_MAX / 2), EINVAL);
	FAILS(madvise(NULL, SIZE_MAX, MADV_DONTNEED), EINVAL);
	FAILS(munmap((void *)1, (size_t)1 << 47), EINVAL);
}
