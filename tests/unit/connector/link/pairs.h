/*
 * Both ends of a link, in the test's own process. DMVX_TEST_CARRIER may ask for "tcp" or "rdma" in
 * place of a local link, and DMVX_TEST_ADDRESS then names an IPv4 address of this host.
 */
#pragma once

#include <arpa/inet.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "tests/unit/unit.h"

#include "connector/link/traffic.h"
#include "connector/link/upgrade.h"

#define PATIENT_MS 600000
#define RELAY_BACKLOG (64 * KIB)

static inline const char *test_carrier(void)
{
	return getenv("DMVX_TEST_CARRIER") ?: "local";
}

static inline struct sockaddr_storage test_address(void)
{
	struct sockaddr_in at = { .sin_family = AF_INET };
	struct sockaddr_storage any = { 0 };

	assert_true(inet_aton(getenv("DMVX_TEST_ADDRESS") ?: "127.0.0.1", &at.sin_addr));
	memcpy(&any, &at, sizeof(at));
	return any;
}

static inline void tcp_pair(int fds[2])
{
	struct sockaddr_storage at = test_address();
	socklen_t size = sizeof(at);
	int listener = socket(AF_INET, SOCK_STREAM, 0);

	assert_return_code(listener, 0);
	assert_return_code(bind(listener, (struct sockaddr *)&at, size), 0);
	assert_return_code(getsockname(listener, (struct sockaddr *)&at, &size), 0);
	assert_return_code(listen(listener, 1), 0);
	fds[0] = socket(AF_INET, SOCK_STREAM, 0);
	assert_return_code(fds[0], 0);
	assert_return_code(connect(fds[0], (struct sockaddr *)&at, size), 0);
	fds[1] = accept4(listener, NULL, NULL, SOCK_NONBLOCK);
	fcntl(fds[0], F_SETFL, O_NONBLOCK);
	close(listener);
	/* Left to grow, the kernel's buffers would hide that an end has stopped reading. */
	for (int i = 0; i < 2; i++) {
		setsockopt(fds[i], SOL_SOCKET, SO_RCVBUF, &(int){ 128 * KIB }, sizeof(int));
		setsockopt(fds[i], SOL_SOCKET, SO_SNDBUF, &(int){ 128 * KIB }, sizeof(int));
	}
}

/* The leader's end is the first. They have shaken hands, and are still on TCP. */
static inline void keyed_pair(struct link *ends[2], enum transport wanted)
{
	static const struct link_key key = { "any key will do" };
	static const struct admission admission = { &key, 1, false };
	int fds[2];

	tcp_pair(fds);
	ends[0] = link_client(carrier_tcp(fds[0]), "follower", &key, wanted);
	ends[1] = link_server(carrier_tcp(fds[1]), "leader", &admission);
	while (link_handshake(ends[0]) == HANDSHAKE_PENDING)
		link_handshake(ends[1]);
	while (link_handshake(ends[1]) == HANDSHAKE_PENDING)
		;
}

static inline void test_pair(struct link *ends[2])
{
	struct error error;

	if (!strcmp(test_carrier(), "local"))
		assert_true(link_pair(ends, &error));
	else
		keyed_pair(ends, strcmp(test_carrier(), "rdma") ? TRANSPORT_TCP : TRANSPORT_RDMA);
}

/* Returns what to wait for on the first link. It is read only while the second keeps up. */
static inline short relay_from(struct link *from, struct link *to, bool *ended)
{
	struct queue *inbox = link_inbox(from);
	u64 count = 0;

	if (!*ended && link_backlog(to) < RELAY_BACKLOG)
		*ended = link_pull(from, &count);
	if (queue_size(inbox))
		queue_append(link_outbox(to), queue_front(inbox), queue_size(inbox));
	queue_consume(inbox, queue_size(inbox));
	link_push(to);
	if (*ended && !link_backlog(to))
		link_finish(to);
	return !*ended && link_backlog(to) < RELAY_BACKLOG ? POLLIN : 0;
}

static inline void relay(struct link *near, struct link *far)
{
	for (bool near_ended = false, far_ended = false; !near_ended || !far_ended;) {
		struct pollfd watched[2] = { { .fd = link_descriptor(near) },
					     { .fd = link_descriptor(far), .events = POLLIN } };

		watched[0].events = relay_from(near, far, &near_ended);

		bool reading = relay_from(far, near, &far_ended);

		watched[0].events |= link_backlog(near) ? POLLOUT : 0;
		if (link_may_sleep(far, reading, link_backlog(far)))
			poll(watched, 2, -1);
	}
}

/*
 * Gives an end that the test can speak on itself. Having opened an RDMA device, it could fork no
 * more connectors. So a child holds that end, and relays to a local link.
 */
static inline struct link *speak_through(struct link *far, bool leads, pid_t *child)
{
	struct upgrade upgrade;
	struct link *ends[2];

	if (strcmp(test_carrier(), "rdma") != 0)
		return far;
	assert_true(link_pair(ends, &upgrade.why));
	*child = fork();
	if (!*child) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		link_free(ends[0]);
		if (leads)
			upgrade_lead(&far, 1, PATIENT_MS, &upgrade);
		else
			upgrade_follow(far, PATIENT_MS, &upgrade);
		if (upgrade.outcome == UPGRADE_DONE)
			relay(ends[1], far);
		_exit(0);
	}
	link_free(ends[1]);
	link_free(far);
	return ends[0];
}
