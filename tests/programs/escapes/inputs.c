/* Differences in inputs that are very large, partly unreadable, or read only in some cases. */
#include <linux/capability.h>
#include <sched.h>
#include <time.h>

#include "tests/programs/divergence/odd.h"
#include "tests/programs/network.h"

#define CONTROL_SIZE KIBIBYTES(100)
#define BATCH 1024

static void set_keepalive(int *value, size_t size)
{
	*value = is_odd();
	OK(setsockopt(OK(socket(AF_INET, SOCK_STREAM, 0)), SOL_SOCKET, SO_KEEPALIVE, value,
		      (socklen_t)size));
}

ODD_CASE(option_of_17_megabytes, .kind = "argument")
{
	set_keepalive(map(MEBIBYTES(17), MAP_PRIVATE, -1), MEBIBYTES(17));
	take_effect();
}

ODD_CASE(option_that_runs_over, .kind = "argument")
{
	char *pages = map(2 * PAGE, MAP_PRIVATE, -1);

	OK(mprotect(pages + PAGE, PAGE, PROT_NONE));
	set_keepalive((int *)(pages + PAGE) - 1, PAGE);
	take_effect();
}

/* Neither variant's mask is compared, so neither may take effect. */
ODD_CASE(mask_of_17_megabytes, .monitored_only = true)
{
	cpu_set_t *mask = map(MEBIBYTES(17), MAP_PRIVATE, -1);

	OK(sched_getaffinity(0, sizeof(*mask), mask));
	CPU_SET(is_odd(), mask);
	FAILS(syscall(SYS_sched_setaffinity, 0, MEBIBYTES(17), mask), EFAULT);
}

/* One control message, of a level that a UDP socket skips. */
static struct msghdr make_control(size_t size, uint8_t last)
{
	struct cmsghdr *header = map(size, MAP_PRIVATE, -1);

	*header = (struct cmsghdr){ .cmsg_len = size, .cmsg_level = SOL_RAW };
	((uint8_t *)header)[size - 1] = last;
	return (struct msghdr){ .msg_control = header, .msg_controllen = size };
}

static int connect_to_self(void)
{
	struct endpoint udp = bind_loopback(SOCK_DGRAM);

	connect_to(udp.fd, &udp);
	return udp.fd;
}

/* Whether the kernel takes so much depends on net.core.optmem_max. */
ODD_CASE(control_of_200k, .kind = "argument")
{
	struct msghdr message = make_control(KIBIBYTES(200), is_odd());

	CHECK(!sendmsg(connect_to_self(), &message, 0) || errno == ENOBUFS);
	take_effect();
}

/* All of it would not fit an entry. */
ODD_CASE(batch_of_100_megabytes, .kind = "argument")
{
	static struct mmsghdr batch[BATCH];
	struct msghdr same = make_control(CONTROL_SIZE, 0);
	int fd = connect_to_self();

	for (size_t i = 0; i < BATCH; i++)
		batch[i].msg_hdr = same;
	batch[200].msg_hdr = make_control(CONTROL_SIZE, is_odd());
	for (int done = 0, count; done <= 200; done += count > 0 ? count : 100)
		count = sendmmsg(fd, batch + done, (unsigned)(BATCH - done), 0);
	take_effect();
}

ODD_CASE(timer_signal, .kind = "argument")
{
	struct sigevent event = { .sigev_signo = is_odd() ? SIGKILL : SIGUSR1 };
	timer_t timer;

	event.sigev_notify = SIGEV_SIGNAL;
	OK(timer_create(CLOCK_MONOTONIC, &event, &timer));
	take_effect();
}

ODD_CASE(queued_sender, .kind = "argument")
{
	siginfo_t info = { .si_code = SI_QUEUE };

	info.si_uid = is_odd();
	OK(syscall(SYS_rt_sigqueueinfo, getpid(), 0, &info));
	take_effect();
}

ODD_CASE(capabilities_of_version_1, .kind = "argument")
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_1, 0 };
	struct __user_cap_data_struct data = { .inheritable = is_odd() };

	OK(syscall(SYS_capset, &header, &data));
	take_effect();
}

ODD_CASE(close_on_exec_among_ignored_bits, .kind = "argument")
{
	OK(fcntl(STDIN_FILENO, F_SETFD, (long)map(PAGE, MAP_PRIVATE, -1) | is_odd()));
	take_effect();
}
