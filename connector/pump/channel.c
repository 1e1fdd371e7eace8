#include "connector/pump/channel.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#define RECEIVE_SIZE (64 * KIB)

union rights {
	struct cmsghdr header;
	char space[CMSG_SPACE(sizeof(int))];
};

static int pop_fd(struct queue *fds)
{
	int fd = -1;

	if (queue_size(fds)) {
		memcpy(&fd, queue_front(fds), sizeof(fd));
		queue_consume(fds, sizeof(fd));
	}
	return fd;
}

static void close_fds(struct queue *fds)
{
	while (queue_size(fds))
		close(pop_fd(fds));
	queue_clear(fds);
}

static void on_writable(struct ev_loop *loop, ev_io *writer, int events)
{
	(void)events;
	ev_io_stop(loop, writer);
	channel_push(writer->data);
}

void channel_start(struct channel *channel, struct ev_loop *loop, int fd,
		   void (*readable)(struct ev_loop *, ev_io *, int))
{
	*channel = (struct channel){ .loop = loop };
	ev_io_init(&channel->reader, readable, fd, EV_READ);
	ev_io_init(&channel->writer, on_writable, fd, EV_WRITE);
	channel->writer.data = channel;
	ev_io_start(loop, &channel->reader);
}

void channel_give_fd(struct channel *channel, int fd)
{
	queue_append(&channel->fds_out, &fd, sizeof(fd));
}

int channel_take_fd(struct channel *channel)
{
	return pop_fd(&channel->fds_in);
}

/* While more descriptors wait, each goes with one byte, so that none falls behind its frame. */
static ssize_t send_with_fd(struct channel *channel)
{
	bool last = queue_size(&channel->fds_out) == sizeof(int);
	struct iovec bytes = { queue_front(&channel->out), last ? queue_size(&channel->out) : 1 };
	union rights rights = { .space = { 0 } };
	struct msghdr message = { .msg_iov = &bytes,
				  .msg_iovlen = 1,
				  .msg_control = &rights,
				  .msg_controllen = sizeof(rights) };

	rights.header.cmsg_len = CMSG_LEN(sizeof(int));
	rights.header.cmsg_level = SOL_SOCKET;
	rights.header.cmsg_type = SCM_RIGHTS;
	memcpy(CMSG_DATA(&rights.header), queue_front(&channel->fds_out), sizeof(int));

	ssize_t sent = sendmsg(channel->writer.fd, &message, MSG_NOSIGNAL);

	if (sent > 0)
		close(pop_fd(&channel->fds_out));
	return sent;
}

void channel_push(struct channel *channel)
{
	struct queue *out = &channel->out;
	int fd = channel->writer.fd;

	while (queue_size(out)) {
		ssize_t sent = queue_size(&channel->fds_out)
				       ? send_with_fd(channel)
				       : send(fd, queue_front(out), queue_size(out), MSG_NOSIGNAL);

		if (sent >= 0) {
			queue_consume(out, (size_t)sent);
		} else if (errno == EAGAIN) {
			ev_io_start(channel->loop, &channel->writer);
			return;
		} else {
			/* The other end sees the end, and ends; then this one sees that. */
			shutdown(fd, SHUT_WR);
			queue_clear(out);
			close_fds(&channel->fds_out);
		}
	}
}

bool channel_pull(struct channel *channel)
{
	struct iovec room = { queue_reserve(&channel->in, RECEIVE_SIZE), RECEIVE_SIZE };
	union rights rights;
	struct msghdr message = { .msg_iov = &room,
				  .msg_iovlen = 1,
				  .msg_control = &rights,
				  .msg_controllen = sizeof(rights) };
	ssize_t size = recvmsg(channel->reader.fd, &message, MSG_CMSG_CLOEXEC);

	if (size <= 0)
		return size < 0 && errno == EAGAIN;
	if (message.msg_controllen)
		queue_append(&channel->fds_in, CMSG_DATA(&rights.header), sizeof(int));
	channel->in.end += (size_t)size;
	/* With a descriptor missing, the later ones would go with the wrong frames. */
	return !(message.msg_flags & MSG_CTRUNC);
}

void channel_close(struct channel *channel)
{
	ev_io_stop(channel->loop, &channel->reader);
	ev_io_stop(channel->loop, &channel->writer);
	close(channel->reader.fd);
	queue_clear(&channel->in);
	queue_clear(&channel->out);
	close_fds(&channel->fds_in);
	close_fds(&channel->fds_out);
}
