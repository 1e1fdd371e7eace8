/* Input bytes that the kernel ignores may differ between variants. */
#include <linux/netlink.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/select.h>
#include <time.h>

#include "tests/programs/calls/residue.h"

#define GROUP htonl(0xefff0001) /* 239.255.0.1, which is joined on loopback alone. */
#define LOOPBACK_INDEX 1

CASE(events_of_no_descriptor)
{
	struct pollfd fds[2];

	for (int round = 0; round < ROUNDS; round++) {
		SOIL(fds);
		fds[0].fd = -1;
		fds[1].fd = STDIN_FILENO;
		fds[1].events = POLLIN;
		CHECK(poll(fds, 2, 0) == 1 && !fds[0].revents);
	}
}

CASE(bits_past_the_count)
{
	fd_set set;

	for (int round = 0; round < ROUNDS; round++) {
		SOIL(set);
		FD_SET(STDIN_FILENO, &set);
		CHECK(select(1, &set, NULL, NULL, NULL) == 1);
		EXPECT_WRITTEN(set, sizeof(long));
	}
}

CASE(address_as_descriptor_flags)
{
	const long address = (long)map(PAGE, MAP_PRIVATE, -1);

	for (int round = 0; round < ROUNDS; round++) {
		OK(fcntl(STDIN_FILENO, F_SETFD, address | round % 2));
		CHECK(fcntl(STDIN_FILENO, F_GETFD) == round % 2);
	}
}

CASE(packet_information)
{
	struct endpoint udp = bind_loopback(SOCK_DGRAM);
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(struct in_pktinfo))];
	struct cmsghdr *header = (void *)control;
	struct in_pktinfo *information = (void *)CMSG_DATA(header);
	struct msghdr message = { .msg_iov = &(struct iovec){ "text", 4 },
				  .msg_iovlen = 1,
				  .msg_control = control,
				  .msg_controllen = sizeof(control) };

	connect_to(udp.fd, &udp);
	SOIL(control);
	*header = (struct cmsghdr){ CMSG_LEN(sizeof(*information)), SOL_IP, IP_PKTINFO };
	information->ipi_ifindex = 0;
	information->ipi_spec_dst = udp.address.sin_addr;
	for (int round = 0; round < ROUNDS; round++) {
		CHECK(sendmsg(udp.fd, &message, 0) == 4);
		expect_text(udp.fd, "text");
	}
}

CASE(sizes_of_nothing)
{
	struct channel pair = make_socket_pair(SOCK_DGRAM);
	struct msghdr message;
	socklen_t size;

	SOIL(size);
	SOIL(message);
	message.msg_name = message.msg_control = message.msg_iov = NULL;
	message.msg_iovlen = 0;
	CHECK(sendto(pair.out, "x", 1, 0, NULL, size) == 1);
	CHECK(recvmsg(pair.in, &message, 0) == 0 && !message.msg_controllen);
}

CASE(own_netlink_port)
{
	struct sockaddr_nl address;

	SOIL(address);
	address.nl_family = AF_NETLINK;
	address.nl_groups = 0;
	/* Another run's residue may have the port. */
	CHECK(!bind(OK(socket(AF_NETLINK, SOCK_RAW, NETLINK_ROUTE)), (void *)&address,
		    sizeof(address)) ||
	      errno == EADDRINUSE);
}

CASE(disconnect)
{
	struct endpoint udp = bind_loopback(SOCK_DGRAM);
	struct sockaddr address;

	connect_to(udp.fd, &udp);
	SOIL(address);
	address.sa_family = AF_UNSPEC;
	OK(connect(udp.fd, &address, sizeof(address)));
}

CASE(flow_and_scope)
{
	int fd = socket(AF_INET6, SOCK_DGRAM, 0);
	struct sockaddr_in6 address;

	SOIL(address);
	address.sin6_family = AF_INET6;
	address.sin6_port = 0;
	address.sin6_addr = in6addr_loopback;
	if (fd < 0 || bind(fd, (void *)&address, sizeof(address))) {
		CHECK(fd < 0 || errno == EADDRNOTAVAIL);
		skip("this host has no IPv6 on loopback");
	}
}

CASE(long_option_values)
{
	int fd = OK(socket(AF_INET, SOCK_STREAM, 0)), words[8];
	char name[16];

	SOIL(words);
	SOIL(name);
	FAILS(setsockopt(fd, SOL_SOCKET, SO_DETACH_FILTER, words, sizeof(int)), ENOENT);
	words[0] = 0;
	strcpy(name, "reno");
	for (int round = 0; round < ROUNDS; round++) {
		OK(setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, words, sizeof(words)));
		OK(setsockopt(fd, SOL_SOCKET, SO_LINGER, words, sizeof(struct linger)));
		OK(setsockopt(fd, SOL_TCP, TCP_CONGESTION, name, sizeof(name)));
	}
}

CASE(multicast_requests)
{
	int fd = OK(socket(AF_INET, SOCK_DGRAM, 0));
	struct group_req group;
	struct sockaddr_in *address = (void *)&group.gr_group;
	struct ip_mreqn request;

	SOIL(group);
	group.gr_interface = LOOPBACK_INDEX;
	address->sin_family = AF_INET;
	address->sin_addr.s_addr = GROUP;
	OK(setsockopt(fd, SOL_IP, MCAST_JOIN_GROUP, &group, sizeof(group)));
	SOIL(request);
	request.imr_multiaddr.s_addr = GROUP;
	request.imr_ifindex = LOOPBACK_INDEX;
	OK(setsockopt(fd, SOL_IP, IP_DROP_MEMBERSHIP, &request, sizeof(request)));
	SOIL(request);
	request.imr_address.s_addr = htonl(INADDR_LOOPBACK);
	OK(setsockopt(fd, SOL_IP, IP_MULTICAST_IF, &request, sizeof(struct ip_mreq)));
}

CASE(signature_key)
{
	struct tcp_md5sig key;
	struct sockaddr_in *peer = (void *)&key.tcpm_addr;

	SOIL(key);
	peer->sin_family = AF_INET;
	peer->sin_addr.s_addr = htonl(INADDR_LOOPBACK);
	key.tcpm_flags = 0;
	key.tcpm_keylen = 3;
	memcpy(key.tcpm_key, "key", 3);
	if (setsockopt(OK(socket(AF_INET, SOCK_STREAM, 0)), SOL_TCP, TCP_MD5SIG, &key,
		       sizeof(key))) {
		CHECK(errno == ENOPROTOOPT);
		skip("this kernel has no TCP signatures");
	}
}

CASE(silent_timer)
{
	struct sigevent event;
	int timer;

	SOIL(event);
	event.sigev_notify = SIGEV_NONE;
	OK(syscall(SYS_timer_create, CLOCK_MONOTONIC, &event, &timer));
}
