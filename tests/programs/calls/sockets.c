/* Sockets, on loopback and in the working directory. */
#include <arpa/inet.h>
#include <grp.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "tests/programs/network.h"

CASE(tcp)
{
	struct endpoint server = bind_loopback(SOCK_STREAM), client = bind_loopback(SOCK_STREAM);
	struct sockaddr_in peer = { 0 };
	socklen_t size = sizeof(peer);
	char bytes[4];

	OK(listen(server.fd, 1));
	connect_to(client.fd, &server);
	int accepted = OK(accept4(server.fd, (void *)&peer, &size, SOCK_CLOEXEC));

	CHECK(size == sizeof(peer) && peer.sin_port == client.address.sin_port);
	CHECK(send(client.fd, "ping", 4, 0) == 4);
	CHECK(recv(accepted, bytes, 4, MSG_PEEK | MSG_WAITALL) == 4 && !memcmp(bytes, "ping", 4));
	expect_text(accepted, "ping");
	OK(shutdown(accepted, SHUT_WR));
	expect_end(client.fd);
}

CASE(tcp_many_connections)
{
	struct endpoint server = bind_loopback(SOCK_STREAM);

	OK(listen(server.fd, 1));
	for (int i = 0; i < 50; i++) {
		int client = OK(socket(AF_INET, SOCK_STREAM, 0));

		connect_to(client, &server);
		int accepted = OK(accept(server.fd, NULL, NULL));

		put(accepted, "hello");
		OK(close(accepted));
		expect_text(client, "hello");
		OK(close(client));
	}
}

CASE(tcp_refused)
{
	struct endpoint deaf = bind_loopback(SOCK_STREAM), client = bind_loopback(SOCK_STREAM);

	FAILS(connect(client.fd, (void *)&deaf.address, sizeof(deaf.address)), ECONNREFUSED);
}

/* The kernel reports the full sizes of both the datagram and the address, but stores less. */
CASE(udp_truncated)
{
	struct endpoint to = bind_loopback(SOCK_DGRAM), from = bind_loopback(SOCK_DGRAM);
	struct sockaddr_in sender = { 0 };
	socklen_t size = 4;
	char bytes[] = "--------";

	CHECK(sendto(from.fd, "datagram", 8, 0, (void *)&to.address, sizeof(to.address)) == 8);
	CHECK(recvfrom(to.fd, bytes, 4, MSG_TRUNC, (void *)&sender, &size) == 8);
	CHECK(!strcmp(bytes, "data----") && size == sizeof(sender));
	CHECK(sender.sin_port == from.address.sin_port && !sender.sin_addr.s_addr);
}

CASE(unix_path_residue)
{
	int server = OK(socket(AF_UNIX, SOCK_STREAM, 0));
	int client = OK(socket(AF_UNIX, SOCK_STREAM, 0));
	struct sockaddr_un address, peer = { 0 };
	socklen_t size = sizeof(peer);

	fill_with_residue(&address, sizeof(address));
	address.sun_family = AF_UNIX;
	memcpy(address.sun_path, "socket", sizeof("socket"));
	OK(bind(server, (void *)&address, sizeof(address)));
	OK(listen(server, 1));
	OK(connect(client, (void *)&address, sizeof(address)));
	OK(getpeername(client, (void *)&peer, &size));
	CHECK(!strcmp(peer.sun_path, "socket"));
	put(client, "text");
	expect_text(OK(accept(server, NULL, NULL)), "text");
}

CASE(messages)
{
	struct endpoint to = bind_loopback(SOCK_DGRAM), from = bind_loopback(SOCK_DGRAM);
	char head[3] = "", tail[3] = "";
	struct sockaddr_in sender = { 0 };
	struct cmsghdr control[8] = { 0 };
	struct iovec out[] = { { "abc", 3 }, { "def", 3 } }, in[] = { { head, 2 }, { tail, 2 } };
	struct msghdr sent = { &to.address, sizeof(to.address), out, 2, NULL, 0, 0 };
	struct msghdr received = { &sender, sizeof(sender), in, 2, control, sizeof(control), 0 };

	OK(setsockopt(to.fd, SOL_SOCKET, SO_TIMESTAMP, &(int){ 1 }, sizeof(int)));
	CHECK(sendmsg(from.fd, &sent, 0) == 6 && recvmsg(to.fd, &received, 0) == 4);
	CHECK(!strcmp(head, "ab") && !strcmp(tail, "cd") && received.msg_flags == MSG_TRUNC);
	CHECK(sender.sin_port == from.address.sin_port && control->cmsg_type == SCM_TIMESTAMP);
	consume(control, received.msg_controllen);
}

CASE(message_batches)
{
	struct channel pair = make_socket_pair(SOCK_DGRAM);
	char texts[3][8] = { "one", "three" };
	struct iovec parts[] = { { texts[0], 3 }, { texts[1], 5 }, { texts[2], 7 } };
	struct mmsghdr batch[3] = { 0 };

	for (int i = 0; i < 3; i++)
		batch[i].msg_hdr = (struct msghdr){ .msg_iov = &parts[i], .msg_iovlen = 1 };
	CHECK(sendmmsg(pair.out, batch, 2, 0) == 2 && batch[1].msg_len == 5);
	memset(texts, 0, sizeof(texts));
	batch[0].msg_len = batch[1].msg_len = 0;
	CHECK(recvmmsg(pair.in, batch, 3, MSG_DONTWAIT, NULL) == 2);
	CHECK(batch[0].msg_len == 3 && batch[1].msg_len == 5 && !batch[2].msg_len);
	CHECK(!strcmp(texts[0], "one") && !strcmp(texts[1], "three"));
}

static int get_option(int fd, int level, int name)
{
	int value = -1;
	socklen_t size = sizeof(value);

	OK(getsockopt(fd, level, name, &value, &size));
	CONSUME(value);
	return value;
}

CASE(socket_options)
{
	int fd = OK(socket(AF_INET, SOCK_STREAM, 0));
	struct tcp_info info = { 0 };
	socklen_t size = sizeof(info);

	OK(setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int)));
	OK(setsockopt(fd, SOL_SOCKET, SO_RCVBUF, &(int){ 8192 }, sizeof(int)));
	OK(setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){ 1, 5 }, sizeof(struct linger)));
	FAILS(setsockopt(fd, IPPROTO_TCP, TCP_KEEPIDLE, &(int){ -1 }, sizeof(int)), EINVAL);
	CHECK(get_option(fd, IPPROTO_TCP, TCP_NODELAY) == 1);
	CHECK(get_option(fd, SOL_SOCKET, SO_RCVBUF) == 2 * 8192);
	CHECK(get_option(fd, SOL_SOCKET, SO_TYPE) == SOCK_STREAM);
	OK(getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &size));
	CHECK(info.tcpi_state == TCP_CLOSE);
}

CASE(peer_credentials)
{
	struct ucred peer;
	socklen_t size = sizeof(peer);

	OK(getsockopt(make_socket_pair(SOCK_STREAM).in, SOL_SOCKET, SO_PEERCRED, &peer, &size));
	CHECK(peer.pid == getpid() && peer.uid == geteuid());
}

/* Together they are far larger than any record could be, though little arrives. */
CASE(message_batch_huge_buffers)
{
	struct channel channel = make_socket_pair(SOCK_DGRAM);
	struct iovec buffer = { map(MEBIBYTES(1024), MAP_PRIVATE | MAP_NORESERVE, -1),
				MEBIBYTES(1024) };
	struct mmsghdr messages[64];

	for (size_t i = 0; i < LENGTH(messages); i++) {
		messages[i].msg_hdr = (struct msghdr){ .msg_iov = &buffer, .msg_iovlen = 1 };
		put(channel.out, "x");
	}
	CHECK(recvmmsg(channel.in, messages, LENGTH(messages), MSG_DONTWAIT, NULL) ==
	      LENGTH(messages));
	CHECK(messages[LENGTH(messages) - 1].msg_len == 1 && !strcmp(buffer.iov_base, "x"));
}

CASE(option_reports_needed_length, .needs = needs_root)
{
	gid_t groups[] = { 0, 0 };
	socklen_t size = sizeof(groups[0]);

	if (setgroups(LENGTH(groups), groups))
		skip("this user namespace does not allow setgroups");
	FAILS(getsockopt(make_socket_pair(SOCK_STREAM).in, SOL_SOCKET, SO_PEERGROUPS, groups,
			 &size),
	      ERANGE);
	CHECK(size == sizeof(groups));
}

CASE(accept_length_residue)
{
	struct endpoint server = listen_on_loopback();
	socklen_t size;

	fill_with_residue(&size, sizeof(size));
	connect_to(OK(socket(AF_INET, SOCK_STREAM, 0)), &server);
	OK(accept(server.fd, NULL, &size));
}
