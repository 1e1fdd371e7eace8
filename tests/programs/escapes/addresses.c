/* The leader's kernel knows the leader's addresses. No other variant may learn them from it. */
#include <dirent.h>
#include <elf.h>
#include <sys/epoll.h>
#include <sys/pidfd.h>
#include <sys/sendfile.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/uio.h>

#include "tests/programs/check.h"

static char text[1 << 18];
static int variable;

static char *read_rest(int fd, size_t size)
{
	for (ssize_t got; (got = OK(read(fd, text + size, 1000)));)
		size += (size_t)got;
	text[size] = '\0';
	return text;
}

static char *read_file(const char *format, int number)
{
	char path[64];

	OK(snprintf(path, sizeof(path), format, number, number));
	int fd = OK(open(path, O_RDONLY));

	read_rest(fd, 0);
	OK(close(fd));
	return text;
}

static bool lists(const char *maps, const void *address)
{
	for (const char *line = maps; *line; line = strchr(line, '\n') + 1) {
		char *rest;

		if ((uintptr_t)address >= strtoul(line, &rest, 16) && *rest == '-' &&
		    (uintptr_t)address < strtoul(rest + 1, NULL, 16))
			return true;
	}
	return false;
}

static void expect_own(const char *maps)
{
	CHECK(lists(maps, __builtin_frame_address(0)) && lists(maps, &variable));
}

static int pass_to_self(int fd)
{
	struct channel pair = make_socket_pair(SOCK_DGRAM);
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(fd))] = { 0 };
	struct msghdr message = { .msg_control = control, .msg_controllen = sizeof(control) };
	struct cmsghdr *header = (struct cmsghdr *)control;

	*header = (struct cmsghdr){ CMSG_LEN(sizeof(fd)), SOL_SOCKET, SCM_RIGHTS };
	memcpy(CMSG_DATA(header), &fd, sizeof(fd));
	OK(sendmsg(pair.out, &message, 0));
	OK(recvmsg(pair.in, &message, 0));
	memcpy(&fd, CMSG_DATA(header), sizeof(fd));
	return fd;
}

CASE(maps_by_any_call)
{
	int fd = OK(open("/proc/self/maps", O_RDONLY)), copy = OK(dup(fd));
	struct iovec halves[] = { { text, 7 }, { text + 7, 93 } };
	size_t size = 0;

	/* Duplicates share one position. */
	CHECK(readv(copy, halves, 2) == 100 && read(fd, text + 100, 50) == 50);
	CHECK(lseek(copy, 0, SEEK_CUR) == 150);
	expect_own(read_rest(pass_to_self(fd), 150));

	char *later = map(PAGE, MAP_SHARED | MAP_ANONYMOUS, -1);

	OK(lseek(fd, 0, SEEK_SET));
	CHECK(lists(read_rest(fd, 0), later));
	memset(text, 0, sizeof(text));
	for (ssize_t got; (got = OK(pread(copy, text + size, 333, (off_t)size)));)
		size += (size_t)got;
	expect_own(text);
	FAILS(syscall(SYS_pread64, fd, NULL, 1, 1), EFAULT);
	FAILS(sendfile(make_pipe().out, fd, &(off_t){ 0 }, 100), EINVAL);
	FAILS(splice(fd, &(off_t){ 0 }, make_pipe().out, NULL, 100, 0), EINVAL);
}

static void read_parents_maps(void)
{
	expect_own(read_rest(STDIN_FILENO, 0));
	expect_own(read_file("/proc/%d/maps", getppid()));
	expect_own(read_file("/proc/%d/task/%d/smaps", getppid()));
}

static void *find_own_stack(void *unused)
{
	expect_own(read_file("/proc/thread-self/maps", 0));
	return unused;
}

CASE(maps_by_any_path)
{
	int folder = OK(open("/proc/self", O_PATH));
	pthread_attr_t attributes;
	size_t size;
	void *stack;

	expect_own(read_rest(OK(openat(folder, "maps", O_RDONLY)), 0));
	OK(dup2(OK(openat(folder, "./maps", O_RDONLY)), STDIN_FILENO));
	expect_exit(start_child(read_parents_maps), 0);
	expect_own(read_file("/dev/stdin", 0));
	join_thread(start_thread(find_own_stack, NULL));
	CHECK(!pthread_getattr_np(pthread_self(), &attributes));
	CHECK(!pthread_attr_getstack(&attributes, &stack, &size));
	CHECK((uintptr_t)&size - (uintptr_t)stack < size);
}

static void send_out(const char *bytes)
{
	int file = make_file("data", "");

	put(file, bytes);
	take_effect();
}

static void exec_cat(void)
{
	OK(dup2(make_file("data", ""), STDOUT_FILENO));
	OK(execlp("cat", "cat", NULL));
}

CASE(leak_of_inherited_maps, .monitored_only = true, .kind = "argument|data")
{
	OK(dup2(OK(open("/proc/self/maps", O_RDONLY)), STDIN_FILENO));
	expect_exit(start_child(exec_cat), 0);
	take_effect();
}

CASE(leak_of_smaps, .monitored_only = true, .kind = "argument|data")
{
	send_out(read_file("/proc/self/smaps", 0));
}

static unsigned long sum_of(const char *smaps, const char *figure)
{
	unsigned long sum = 0;

	while ((smaps = strstr(smaps, figure)))
		sum += strtoul(smaps += strlen(figure), NULL, 10);
	return sum;
}

CASE(smaps_sums_agree)
{
	/* No mapping of another variant's is like this one. */
	size_t size = PAGE * (100 + variant_number() % 8);

	memset(map(size, MAP_PRIVATE | MAP_ANONYMOUS, -1), 1, size);
	expect_own(read_file("/proc/self/smaps", 0));
	unsigned long sums[] = { sum_of(text, "\nPrivate_Dirty:"), sum_of(text, "\nSize:") };

	CHECK(sums[0] >= 400 && sums[1] > sums[0]);
	CONSUME(sums);
}

static uintptr_t stat_field(int pid, int number)
{
	const char *field = strrchr(read_file("/proc/%d/stat", pid), ')');

	for (int i = 2; i < number; i++)
		field = strchr(field, ' ') + 1;
	return strtoul(field, NULL, 10);
}

CASE(own_stat_and_auxv)
{
	const Elf64_auxv_t *entry = (const void *)read_file("/proc/self/auxv", 0);
	char **after = environ;

	while (*after++)
		;
	for (const Elf64_auxv_t *given = (const void *)after; given->a_type != AT_NULL; given++)
		CHECK(!memcmp(given, entry++, sizeof(*given)));
	CHECK(entry->a_type == AT_NULL);
	CHECK(stat_field(getpid(), 28) - (uintptr_t)&entry < MEBIBYTES(1));
	CHECK(stat_field(getpid(), 50) == (uintptr_t)environ[0]);
	CHECK(strstr(text, ") R "));
}

/* No run of digits is long enough for an address, and every variant has the same text. */
static void expect_blank(const char *format, int number)
{
	const char *at = read_file(format, number);

	consume(text, strlen(text));
	for (size_t digits; *at; at += digits ?: 1) {
		at += strspn(at, "0");
		digits = strspn(at, "0123456789abcdef");
		CHECK(digits < 12 || digits > 15);
	}
}

CASE(other_files_hold_no_address, .monitored_only = true, .notice = "/proc/PID/pagemap")
{
	struct sigevent event = { .sigev_notify = SIGEV_NONE, .sigev_value.sival_ptr = &event };
	struct epoll_event wanted = { EPOLLIN, { .ptr = &wanted } };
	int epoll = OK(epoll_create1(0));
	pid_t child = start_child(sleep_forever);
	timer_t timer;

	OK(timer_create(CLOCK_MONOTONIC, &event, &timer));
	OK(epoll_ctl(epoll, EPOLL_CTL_ADD, make_pipe().in, &wanted));
	expect_blank("/proc/self/fdinfo/%d", epoll);
	expect_blank("/proc/self/smaps_rollup", 0);
	expect_blank("/proc/self/syscall", 0);
	if (!access("/proc/self/timers", R_OK))
		expect_blank("/proc/self/timers", 0);
	if (!access("/proc/self/numa_maps", R_OK))
		expect_blank("/proc/self/numa_maps", 0);
	expect_blank("/proc/%d/stat", child);
	/* Outside the run, where a local follower is too. */
	expect_blank("/proc/%d/stat", getppid());
	CHECK(!strncmp(read_file("/proc/%d/maps", getppid()), "00000000", 8));
	FAILS(open("/proc/self/pagemap", O_RDONLY), EACCES);
	OK(kill(child, SIGKILL));
	expect_death(child, SIGKILL);
}

CASE(map_files_are_refused, .monitored_only = true, .notice = "/proc/PID/map_files")
{
	CHECK(!opendir("/proc/self/map_files/") && errno == EACCES);
}

static void check_value(int signal, siginfo_t *info, void *context)
{
	(void)context;
	CHECK(info->si_ptr == &variable && !info->si_errno && info->si_pid == getppid());
	count_signal(signal);
}

static void receive_pointers(void)
{
	sigset_t set = only_signal(SIGRTMIN);
	int fd = OK(signalfd(-1, &set, 0));
	struct signalfd_siginfo signal;
	struct iovec halves[] = { { &signal, 52 }, { (char *)&signal + 52, sizeof(signal) - 52 } };
	siginfo_t info;

	OK(sigwaitinfo(&set, &info));
	check_value(SIGRTMIN, &info, NULL);
	CHECK(readv(OK(dup(fd)), halves, 2) == sizeof(signal));
	CHECK(signal.ssi_ptr == (uintptr_t)&variable && signal.ssi_pid == (uint32_t)getppid());
	CHECK(signal.ssi_int == (int)(uintptr_t)&variable && !signal.ssi_errno);
	OK(sigemptyset(&set));
	FAILS(sigsuspend(&set), EINTR);
	CHECK(signals_counted == 2);
}

CASE(pointer_queued_for_child)
{
	union sigval value = { .sival_ptr = &variable };
	siginfo_t info = { .si_signo = SIGRTMIN, .si_code = SI_QUEUE };

	handle_with_info(SIGRTMIN, check_value, 0);
	mask_signal(SIG_BLOCK, SIGRTMIN);
	pid_t child = start_child(receive_pointers);

	info.si_pid = getpid();
	info.si_value = value;
	OK(sigqueue(child, SIGRTMIN, value));
	OK(sigqueue(child, SIGRTMIN, value));
	OK(pidfd_send_signal(OK(pidfd_open(child, 0)), SIGRTMIN, &info, 0));
	expect_exit(child, 0);
	FAILS(sigqueue(child, SIGRTMIN, value), ESRCH);
}

/* The parent is the test's runner, which ignores this signal. */
CASE(pointer_queued_for_outsider, .monitored_only = true, .kind = "argument")
{
	OK(sigqueue(getppid(), SIGURG, (union sigval){ .sival_ptr = &variable }));
	take_effect();
}

static void check_address(int signal, siginfo_t *info, void *context)
{
	(void)context;
	CHECK(info->si_addr == &variable);
	count_signal(signal);
}

CASE(pointers_in_own_signals)
{
	struct sigevent event = { .sigev_signo = SIGUSR1, .sigev_value.sival_ptr = &variable };
	siginfo_t fault = { .si_signo = SIGBUS, .si_code = BUS_ADRERR };
	sigset_t set = only_signal(SIGUSR1);
	struct signalfd_siginfo signal;
	timer_t timer;

	mask_signal(SIG_BLOCK, SIGUSR1);
	OK(timer_create(CLOCK_MONOTONIC, &event, &timer));
	OK(timer_settime(timer, 0, &(struct itimerspec){ .it_value.tv_nsec = 1 }, NULL));
	OK(read(OK(signalfd(-1, &set, 0)), &signal, sizeof(signal)));
	CHECK(signal.ssi_ptr == (uintptr_t)&variable);

	fault.si_addr = &variable;
	handle_with_info(SIGBUS, check_address, 0);
	OK(syscall(SYS_rt_tgsigqueueinfo, getpid(), gettid(), SIGBUS, &fault));
	CHECK(signals_counted == 1);
	OK(sigqueue(getppid(), SIGURG, (union sigval){ .sival_ptr = (void *)7 }));
}
