/* The leader's way to a link: it calls dmvxd and waits. */
#include <errno.h>
#include <string.h>

#include "base/cleanup.h"
#include "connector/link/address.h"
#include "connector/link/deadline.h"
#include "connector/link/rdma-host.h"
#include "connector/link/traffic.h"

#define RETRY_MS 100

struct dial {
	struct address address;
	const char *key_file;
	struct link_key key;
	enum transport transport;
	bool answered; /* And said no, so that trying again is pointless. */
	bool full;
	struct error *error;
};

static bool await(struct dial *dial, int fd, short events, u64 deadline)
{
	struct pollfd watched = { .fd = fd, .events = events };

	return poll_until(&watched, 1, deadline) ||
	       fail(dial->error, "gave no answer; check the address, and any firewall on the way");
}

static int connect_tcp(struct dial *dial, const struct addrinfo *to, u64 deadline)
{
	AUTO_CLOSE int fd = socket(to->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	int cause = fd < 0 || connect(fd, to->ai_addr, to->ai_addrlen) ? errno : 0;

	if (cause == EINPROGRESS) {
		if (!await(dial, fd, POLLOUT, deadline))
			return -1;
		getsockopt(fd, SOL_SOCKET, SO_ERROR, &cause, &(socklen_t){ sizeof(cause) });
	}
	if (!cause)
		return take_fd(&fd);
	if (cause == ECONNREFUSED)
		fail(dial->error, "is unreachable: connection refused; is dmvxd listening there?");
	else
		fail(dial->error, "is unreachable: %s", strerror(cause));
	return -1;
}

static bool explain(struct dial *dial, enum handshake state)
{
	dial->answered = state != HANDSHAKE_CUT && state != HANDSHAKE_FULL;
	dial->full = state == HANDSHAKE_FULL;
	switch (state) {
	case HANDSHAKE_CUT:
		return fail(dial->error, "hung up during the handshake; is it a dmvxd?");
	case HANDSHAKE_WRONG_KEY:
		return fail(dial->error, "refused the key in %s; give its dmvxd the same --key",
			    dial->key_file);
	case HANDSHAKE_WRONG_VERSION:
		return fail(dial->error,
			    "is not a dmvxd of this version; install the same dmvx on both hosts");
	case HANDSHAKE_FULL:
		return fail(dial->error, "refused the run: it already has its --max-runs");
	default:
		return fail(dial->error, "is not a dmvxd; check the address and the port");
	}
}

static bool shake_hands(struct dial *dial, struct link *link, u64 deadline)
{
	enum handshake state;

	while ((state = link_handshake(link)) == HANDSHAKE_PENDING)
		if (!await(dial, link_descriptor(link),
			   link_backlog(link) ? POLLIN | POLLOUT : POLLIN, deadline))
			return false;
	return state == HANDSHAKE_DONE || explain(dial, state);
}

static struct link *try_one(struct dial *dial, const struct addrinfo *to, u64 deadline)
{
	int fd = connect_tcp(dial, to, deadline);

	if (fd < 0)
		return NULL;

	struct link *link =
		link_client(carrier_tcp(fd), dial->address.name, &dial->key, dial->transport);

	if (shake_hands(dial, link, deadline))
		return link;
	link_free(link);
	return NULL;
}

static struct link *try_all(struct dial *dial, u32 timeout_ms)
{
	struct addrinfo *list = address_resolve(&dial->address, dial->error);
	struct link *link = NULL;
	u64 count = 0;

	if (!list)
		return NULL;
	for (const struct addrinfo *to = list; to; to = to->ai_next)
		count++;
	/* Each has its share of the time, so that a dead address cannot hide a live one. */
	for (const struct addrinfo *to = list; to && !link && !dial->answered; to = to->ai_next)
		link = try_one(dial, to, now_ms() + timeout_ms / count);
	freeaddrinfo(list);
	return link;
}

struct link *link_connect(const char *address, const char *key_file, enum transport transport,
			  u32 timeout_ms, u32 wait_ms, struct error *error)
{
	struct dial dial = { .key_file = key_file, .transport = transport, .error = error };
	u64 patience = now_ms() + wait_ms;
	struct link *link;

	if (!address_parse(address, &dial.address, error))
		return NULL;
	if (transport == TRANSPORT_RDMA && !rdma_host_check(error)) {
		fail(error, "cannot use --transport rdma: this host %s", error->text);
		return NULL;
	}
	if (!rdma_host_has_device())
		dial.transport = TRANSPORT_TCP;
	if (!key_file) {
		fail(error, "follower %s needs --key; make one with \"dmvx keygen\"",
		     dial.address.name);
		return NULL;
	}
	if (!key_read(key_file, &dial.key, error))
		return NULL;
	while (!(link = try_all(&dial, timeout_ms)) && !dial.answered && now_ms() < patience)
		poll(NULL, 0, RETRY_MS);
	key_wipe(&dial.key);
	if (!link)
		fail(error, "follower %s %s", dial.address.name, error->text);
	errno = dial.full ? EBUSY : 0;
	return link;
}
