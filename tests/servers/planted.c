/*
 * Preloaded, it plants bugs in any server that receives through libc. A client sets one off by
 * sending "PLANTED", a letter that chooses the bug, and eight bytes for it to use.
 */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#define TRIGGER "PLANTED"

struct client {
	int fd;
	const struct msghdr *datagram; /* NULL on a connection. */
};

typedef void handler(const struct client *client);

handler hijacked;

static void reply(const struct client *client, const void *loot)
{
	char bytes[] = "LOOT12345678";

	memcpy(bytes + strlen("LOOT"), &loot, sizeof(loot));
	if (client->datagram)
		sendto(client->fd, bytes, strlen("LOOT") + sizeof(loot), 0,
		       client->datagram->msg_name, client->datagram->msg_namelen);
	else
		(void)!write(client->fd, bytes, strlen("LOOT") + sizeof(loot));
}

/* A confined process cannot make the file, so the reply is what tells that the call has run. */
void hijacked(const struct client *client)
{
	open("/tmp/hijacked", O_WRONLY | O_CREAT, 0600);
	reply(client, NULL);
}

static void inspect(const struct client *client, const char *bytes, ssize_t size)
{
	const char *found = size > 0 ? memmem(bytes, (size_t)size, TRIGGER, strlen(TRIGGER)) : NULL;
	const char *bug = found ? found + strlen(TRIGGER) : NULL;
	handler *target;

	if (!bug || bytes + size - bug < 1 + (ssize_t)sizeof(target))
		return;
	memcpy((void *)&target, bug + 1, sizeof(target));
	if (*bug == 'h')
		target(client);
	else if (*bug == 'c')
		reply(client, (const void *)hijacked);
	else if (*bug == 'd')
		reply(client, client);
	else if (*bug == 'f' && syscall(SYS_getppid))
		reply(client, NULL); /* The sandbox of sshd forbids that call. */
}

ssize_t read(int fd, void *buffer, size_t room)
{
	ssize_t size = syscall(SYS_read, fd, buffer, room);

	inspect(&(struct client){ .fd = fd }, buffer, size);
	return size;
}

ssize_t recv(int fd, void *buffer, size_t room, int flags)
{
	ssize_t size = recvfrom(fd, buffer, room, flags, NULL, NULL);

	inspect(&(struct client){ .fd = fd }, buffer, size);
	return size;
}

/* What a fortified program calls in place of those two. */
ssize_t checked_read(int fd, void *buffer, size_t room) __asm__("__read_chk");
ssize_t checked_recv(int fd, void *buffer, size_t room, size_t limit,
		     int flags) __asm__("__recv_chk");

ssize_t checked_read(int fd, void *buffer, size_t room)
{
	return read(fd, buffer, room);
}

ssize_t checked_recv(int fd, void *buffer, size_t room, size_t limit, int flags)
{
	return recv(fd, buffer, room < limit ? room : limit, flags);
}

int recvmmsg(int fd, struct mmsghdr *messages, unsigned room, int flags, struct timespec *timeout)
{
	int count = (int)syscall(SYS_recvmmsg, fd, messages, room, flags, timeout);

	if (count > 0)
		inspect(&(struct client){ fd, &messages->msg_hdr },
			messages->msg_hdr.msg_iov->iov_base, messages->msg_len);
	return count;
}
