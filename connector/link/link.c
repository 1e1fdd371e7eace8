#include "connector/link/link.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "base/slab.h"
#include "connector/link/traffic.h"

#define RECEIVE_SIZE (256 * KIB)
/* A peer that has proved nothing gets little memory. */
#define HANDSHAKE_RECEIVE_SIZE (4 * KIB)

struct link {
	struct carrier *carrier;
	const char *transport;
	enum transport wanted;
	char *name;
	struct queue received, to_send; /* As the carrier has them. */
	struct tls *tls;		/* NULL within a host. */
	struct queue inbox, outbox;	/* In the clear, if there is TLS. */
};

static struct slab_type link_slabs = SLAB_TYPE(struct link);

static struct link *link_new(struct carrier *carrier, const char *name)
{
	struct link *link = slab_new(&link_slabs);

	link->carrier = carrier;
	link->transport = carrier->kind->transport;
	link->wanted = TRANSPORT_TCP;
	link->name = must(strdup(name));
	return link;
}

struct link *link_client(struct carrier *carrier, const char *name, const struct link_key *key,
			 enum transport wanted)
{
	struct link *link = link_new(carrier, name);

	link->tls = tls_client(key, &link->received, &link->to_send);
	link->wanted = wanted;
	if (wanted != TRANSPORT_TCP)
		tls_announce_offer(link->tls);
	return link;
}

struct link *link_server(struct carrier *carrier, const char *name,
			 const struct admission *admission)
{
	struct link *link = link_new(carrier, name);

	link->tls = tls_server(admission, &link->received, &link->to_send);
	return link;
}

bool link_pair(struct link *ends[2], struct error *error)
{
	int fds[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, fds))
		return fail(error, "cannot make a link to a local follower: %s", strerror(errno));
	for (int i = 0; i < 2; i++)
		ends[i] = link_new(carrier_local(fds[i]), "local");
	return true;
}

const char *link_transport(const struct link *link)
{
	return link->transport;
}

const char *link_name(const struct link *link)
{
	return link->name;
}

int link_descriptor(const struct link *link)
{
	return link->carrier->fd;
}

enum transport link_wanted(const struct link *link)
{
	return link->wanted;
}

bool link_expects_offer(const struct link *link)
{
	return link->tls && tls_expects_offer(link->tls);
}

void link_switch(struct link *link, struct carrier *carrier)
{
	link->carrier->kind->release(link->carrier);
	link->carrier = carrier;
	link->transport = carrier->kind->transport;
}

bool link_is_socket(const struct link *link)
{
	return !link->carrier->kind->may_sleep;
}

bool link_may_sleep(struct link *link, bool reading, bool writing)
{
	return link_is_socket(link) ||
	       link->carrier->kind->may_sleep(link->carrier, reading, writing);
}

struct queue *link_outbox(struct link *link)
{
	return link->tls ? &link->outbox : &link->to_send;
}

struct queue *link_inbox(struct link *link)
{
	return link->tls ? &link->inbox : &link->received;
}

size_t link_backlog(const struct link *link)
{
	return queue_size(&link->outbox) + queue_size(&link->to_send);
}

void link_finish(struct link *link)
{
	link->carrier->kind->finish(link->carrier);
}

/* Going on after a gap would corrupt the stream, so the peer is shown its end instead. */
static size_t give_up_sending(struct link *link)
{
	queue_clear(&link->outbox);
	queue_clear(&link->to_send);
	link_finish(link);
	return 0;
}

size_t link_push(struct link *link)
{
	struct queue *queue = &link->to_send;

	if (link->tls && !tls_seal(link->tls, &link->outbox))
		return give_up_sending(link);
	if (!queue_size(queue))
		return 0;

	ssize_t sent =
		link->carrier->kind->send(link->carrier, queue_front(queue), queue_size(queue));

	if (sent < 0)
		return errno == EAGAIN ? 0 : give_up_sending(link);
	queue_consume(queue, (size_t)sent);
	return (size_t)sent;
}

static const char *receive(struct link *link, size_t most, u64 *count)
{
	u8 *room = queue_reserve(&link->received, most);
	ssize_t size = link->carrier->kind->receive(link->carrier, room, most);

	if (size > 0) {
		link->received.end += (size_t)size;
		*count += (size_t)size;
		return NULL;
	}
	if (!size || errno == ECONNRESET || errno == EPIPE)
		return LINK_CLOSED;
	if (errno == EPROTO)
		return "sent a malformed RDMA message";
	return errno == EAGAIN ? NULL : LINK_UNREACHABLE;
}

const char *link_pull(struct link *link, u64 *count)
{
	const char *ending = receive(link, RECEIVE_SIZE, count);

	/* Even if nothing came now: records may have come with the end of the handshake. */
	if (link->tls && !tls_unseal(link->tls, &link->inbox))
		return "sent bytes that failed authentication";
	return ending;
}

enum handshake link_handshake(struct link *link)
{
	u64 count = 0;
	const char *ending = receive(link, HANDSHAKE_RECEIVE_SIZE, &count);
	enum handshake state = tls_handshake(link->tls);

	link_push(link);
	return state == HANDSHAKE_PENDING && ending ? HANDSHAKE_CUT : state;
}

void link_preface(struct link *link, const void *bytes, size_t size)
{
	queue_append(&link->to_send, bytes, size);
}

bool link_derive(const struct link *link, const char *label, u8 *bytes, size_t size)
{
	return link->tls && tls_derive(link->tls, label, bytes, size);
}

void link_forget(struct link *link)
{
	if (!link->carrier)
		return;
	tls_free(link->tls);
	link->carrier->kind->release(link->carrier);
	queue_clear(&link->received);
	queue_clear(&link->to_send);
	queue_clear(&link->inbox);
	queue_clear(&link->outbox);
	link->tls = NULL;
	link->carrier = NULL;
}

void link_free(struct link *link)
{
	link_forget(link);
	free(link->name);
	slab_free(&link_slabs, link);
}
