/* A follower gets every byte that the kernel wrote, and keeps each one that it left alone. */
#include <dirent.h>
#include <linux/capability.h>
#include <linux/netlink.h>
#include <net/if.h>
#include <sys/ioctl.h>
#include <sys/msg.h>
#include <sys/resource.h>
#include <sys/select.h>

#include "tests/programs/calls/residue.h"

static struct channel connect_by_tcp(void)
{
	struct endpoint server = listen_on_loopback();

	return make_connection(&server);
}

CASE(tcp_discards)
{
	struct channel tcp = connect_by_tcp();
	char buffer[16];
	struct iovec parts[] = { { buffer, 3 }, { buffer + 3, 1 } };
	struct mmsghdr batch = { .msg_hdr = { .msg_iov = parts, .msg_iovlen = 2 } };

	SOIL(buffer);
	for (int round = 0; round < ROUNDS; round++) {
		put(tcp.out, "0123456789abcdef");
		CHECK(recv(tcp.in, buffer, 16, MSG_TRUNC | MSG_PEEK | MSG_WAITALL) == 16);
		CHECK(recv(tcp.in, buffer, 4, MSG_TRUNC) == 4);
		CHECK(recv(tcp.in, NULL, 4, MSG_TRUNC) == 4);
		CHECK(recvmsg(tcp.in, &batch.msg_hdr, MSG_TRUNC) == 4);
		CHECK(recvmmsg(tcp.in, &batch, 1, MSG_TRUNC, NULL) == 1 && batch.msg_len == 4);
		EXPECT_WRITTEN(buffer, 0);
	}
}

CASE(tcp_discards_urgent_data)
{
	struct channel tcp = connect_by_tcp();
	char buffer[8];
	fd_set urgent;

	SOIL(buffer);
	FD_ZERO(&urgent);
	FD_SET(tcp.in, &urgent);
	CHECK(send(tcp.out, "!", 1, MSG_OOB) == 1);
	CHECK(select(tcp.in + 1, NULL, NULL, &urgent, NULL) == 1);
	CHECK(recv(tcp.in, buffer, sizeof(buffer), MSG_OOB | MSG_TRUNC) == 1);
	EXPECT_WRITTEN(buffer, 0);
}

/* ipmon may ask what the socket is although the program may not. */
CASE(tcp_discards_with_options_in_lockstep, .options = "--set calls.lockstep=getsockopt")
{
	case_tcp_discards();
}

CASE(other_sockets_store_what_fits)
{
	struct channel stream = make_socket_pair(SOCK_STREAM);
	struct endpoint udp = bind_loopback(SOCK_DGRAM);
	char buffer[16];

	connect_to(udp.fd, &udp);
	for (int round = 0; round < ROUNDS; round++) {
		SOIL(buffer);
		put(stream.out, "text");
		CHECK(recv(stream.in, buffer, 8, MSG_TRUNC) == 4);
		EXPECT_WRITTEN(buffer, 4);
		put(udp.fd, "0123456789");
		CHECK(recv(udp.fd, buffer, 8, MSG_TRUNC) == 10);
		EXPECT_WRITTEN(buffer, 8);
	}
}

CASE(control_padding)
{
	struct endpoint udp = bind_loopback(SOCK_DGRAM);
	_Alignas(struct cmsghdr) char control[128];
	struct msghdr message = { .msg_control = control };

	connect_to(udp.fd, &udp);
	enable(udp.fd, SOL_IP, IP_PKTINFO);
	enable(udp.fd, SOL_IP, IP_RECVTTL);
	enable(udp.fd, SOL_IP, IP_RECVTOS);
	for (int round = 0; round < ROUNDS; round++) {
		size_t end = 0, count = 0;

		SOIL(control);
		message.msg_controllen = sizeof(control);
		put(udp.fd, "x");
		OK(recvmsg(udp.fd, &message, 0));
		for (struct cmsghdr *at = CMSG_FIRSTHDR(&message); at;
		     at = CMSG_NXTHDR(&message, at), count++) {
			expect_own(control, end, (size_t)((char *)at - control));
			consume(at, at->cmsg_len);
			end = (size_t)((char *)at - control) + at->cmsg_len;
		}
		expect_own(control, end, sizeof(control));
		CHECK(count == 3);
	}
}

static void list_with(long number, size_t name_at, size_t trailer)
{
	_Alignas(long) char entries[512];
	int folder = OK(open(".", O_RDONLY));

	for (int round = 0; round < ROUNDS; round++) {
		SOIL(entries);
		OK(lseek(folder, 0, SEEK_SET));
		size_t size = (size_t)OK(syscall(number, folder, entries, sizeof(entries)));

		CHECK(size);
		for (size_t at = 0, next; at < size; at = next) {
			size_t end = at + name_at + strlen(entries + at + name_at) + 1;

			next = at + ((struct dirent64 *)(entries + at))->d_reclen;
			consume(entries + at, end - at);
			expect_own(entries, end, next - trailer);
			consume(entries + next - trailer, trailer);
		}
	}
}

CASE(directory_padding)
{
	make_file("a", "");
	make_file("four", "");
	make_file("fifth", "");
	list_with(SYS_getdents64, offsetof(struct dirent64, d_name), 0);
#ifdef SYS_getdents
	list_with(SYS_getdents, offsetof(struct dirent64, d_type), 1);
#endif
}

CASE(interface_unions)
{
	static const struct {
		unsigned long command;
		size_t size;
	} queries[] = { { SIOCGIFFLAGS, 2 },  { SIOCGIFMTU, 4 },   { SIOCGIFINDEX, 4 },
			{ SIOCGIFHWADDR, 8 }, { SIOCGIFADDR, 16 }, { SIOCGIFMAP, 21 } };
	int fd = OK(socket(AF_INET, SOCK_DGRAM, 0));
	struct ifreq request;

	for (size_t i = 0; i < LENGTH(queries); i++) {
		SOIL(request);
		strcpy(request.ifr_name, "lo");
		OK(ioctl(fd, queries[i].command, &request));
		expect_own(&request, sizeof("lo"), IFNAMSIZ - 1);
		consume(&request.ifr_name[IFNAMSIZ - 1], 1 + queries[i].size);
		expect_own(&request, IFNAMSIZ + queries[i].size, sizeof(request));
	}
	SOIL(request);
	request.ifr_ifindex = 1;
	OK(ioctl(fd, SIOCGIFNAME, &request));
	CHECK(!strcmp(request.ifr_name, "lo"));
	/* Some kernels copy the name by words. Residue that is zero would count as written too. */
	for (size_t i = sizeof(long); i < IFNAMSIZ - 1; i++)
		if (request.ifr_name[i])
			expect_own(&request, i, i + 1);
}

CASE(wait_leaves_the_rest)
{
	siginfo_t info;
	struct rusage usage;
	pid_t child = start_child(sleep_forever);

	SOIL(info);
	SOIL(usage);
	OK(syscall(SYS_waitid, P_PID, child, &info, WEXITED | WNOHANG, &usage));
	CHECK(!info.si_pid);
	EXPECT_WRITTEN(usage, 0);
	OK(kill(child, SIGKILL));
	OK(syscall(SYS_waitid, P_PID, child, &info, WEXITED, &usage));
	CHECK(info.si_pid == child && info.si_status == SIGKILL);
	CONSUME(usage);
	SOIL(info);
	FAILS(waitid(P_ALL, 0, &info, WEXITED), ECHILD);
	CHECK(!info.si_signo && !info.si_pid);
	expect_own(&info, 3 * sizeof(int), offsetof(siginfo_t, si_pid));
	expect_own(&info, offsetof(siginfo_t, si_status) + sizeof(int), sizeof(info));
}

CASE(absolute_sleep_leaves_no_remainder)
{
	struct timespec end = { .tv_sec = INT32_MAX }, left;

	SOIL(left);
	handle(SIGALRM, count_signal, 0);
	start_ticking();
	FAILS(syscall(SYS_clock_nanosleep, CLOCK_MONOTONIC, TIMER_ABSTIME, &end, &left), EINTR);
	stop_ticking();
	EXPECT_WRITTEN(left, 0);
}

CASE(no_lock_names_no_process)
{
	int fd = make_file("file", "");
	struct flock lock;

	SOIL(lock);
	lock.l_type = F_WRLCK;
	lock.l_whence = SEEK_SET;
	lock.l_start = lock.l_len = 0;
	OK(fcntl(fd, F_GETLK, &lock));
	CHECK(lock.l_type == F_UNLCK);
	expect_own(&lock, offsetof(struct flock, l_pid), sizeof(lock));
}

CASE(capabilities_by_version)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_1, 0 };
	struct __user_cap_data_struct data[2];

	SOIL(data);
	OK(syscall(SYS_capget, &header, data));
	EXPECT_WRITTEN(data, sizeof(data[0]));
	OK(syscall(SYS_capset, &header, data));
	header.version = 0;
	FAILS(syscall(SYS_capget, &header, data), EINVAL);
	CHECK(header.version == _LINUX_CAPABILITY_VERSION_3);
	OK(syscall(SYS_capget, &header, data));
	CONSUME(data);
	SOIL(header);
	header.version = 0;
	OK(syscall(SYS_capget, &header, NULL));
	CHECK(header.version == _LINUX_CAPABILITY_VERSION_3);
}

/* Newer kernels clear what follows the structure. */
CASE(scheduling_attributes_in_a_long_buffer)
{
	uint32_t words[32];

	SOIL(words);
	OK(syscall(SYS_sched_getattr, 0, words, sizeof(words), 0));
	consume(words, words[0]);
	if (words[LENGTH(words) - 1])
		expect_own(words, words[0] + 1, sizeof(words));
	else
		CONSUME(words);
}

CASE(option_lengths)
{
	int fd = OK(socket(AF_NETLINK, SOCK_RAW, NETLINK_ROUTE));
	char groups[8];

	enable(fd, SOL_NETLINK, NETLINK_ADD_MEMBERSHIP);
	for (int round = 0; round < ROUNDS; round++) {
		socklen_t size = 0;

		OK(getsockopt(fd, SOL_NETLINK, NETLINK_LIST_MEMBERSHIPS, NULL, &size));
		CHECK(size >= sizeof(groups));
		SOIL(groups);
		size = sizeof(groups) - 1;
		OK(getsockopt(fd, SOL_NETLINK, NETLINK_LIST_MEMBERSHIPS, groups, &size));
		EXPECT_WRITTEN(groups, sizeof(uint32_t));
	}
}

CASE(empty_queued_message_has_a_type)
{
	int queue = OK(msgget(IPC_PRIVATE, 0600));
	long sent = 7, received;

	SOIL(received);
	OK(msgsnd(queue, &sent, 0, 0));
	OK(msgrcv(queue, &received, 0, 0, 0));
	OK(msgctl(queue, IPC_RMID, NULL));
	CHECK(received == sent);
}

CASE(failed_select_updates_its_timeout)
{
	struct timespec timeout = { .tv_sec = 100 };
	fd_set set;

	FD_ZERO(&set);
	FD_SET(40, &set);
	FAILS(syscall(SYS_pselect6, 41, &set, NULL, NULL, &timeout, NULL), EBADF);
	CONSUME(timeout);
}
