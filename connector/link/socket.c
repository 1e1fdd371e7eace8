/* The carriers that are stream sockets. */
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/error.h"
#include "base/slab.h"
#include "connector/link/carrier.h"

static struct slab_type carrier_slabs = SLAB_TYPE(struct carrier);

static ssize_t socket_send(struct carrier *carrier, const void *bytes, size_t size)
{
	return send(carrier->fd, bytes, size, MSG_NOSIGNAL);
}

static ssize_t socket_receive(struct carrier *carrier, void *bytes, size_t size)
{
	return recv(carrier->fd, bytes, size, 0);
}

static void socket_finish(struct carrier *carrier)
{
	shutdown(carrier->fd, SHUT_WR);
}

static void socket_release(struct carrier *carrier)
{
	close(carrier->fd);
	slab_free(&carrier_slabs, carrier);
}

static struct carrier *socket_carrier(const struct carrier_kind *kind, int fd)
{
	struct carrier *carrier = slab_new(&carrier_slabs);

	*carrier = (struct carrier){ kind, fd };
	return carrier;
}

struct carrier *carrier_tcp(int fd)
{
	static const struct carrier_kind kind = { "tcp",	 socket_send,	 socket_receive,
						  socket_finish, socket_release, NULL };

	/* The connector does its own batching, and a lockstep call waits for each small frame. */
	setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
	return socket_carrier(&kind, fd);
}

struct carrier *carrier_local(int fd)
{
	static const struct carrier_kind kind = { "local",	 socket_send,	 socket_receive,
						  socket_finish, socket_release, NULL };

	return socket_carrier(&kind, fd);
}
