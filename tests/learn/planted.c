/* Preloaded, it plants a bug in a web server: "GET /leak" is answered with a heap pointer. */
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

static ssize_t received(int fd, void *buffer, ssize_t size)
{
	static const char trigger[] = "GET /leak ";

	if (size >= (ssize_t)strlen(trigger) && !memcmp(buffer, trigger, strlen(trigger)))
		send(fd, &buffer, sizeof(buffer), MSG_NOSIGNAL);
	return size;
}

ssize_t read(int fd, void *buffer, size_t room)
{
	return received(fd, buffer, syscall(SYS_read, fd, buffer, room));
}

ssize_t recv(int fd, void *buffer, size_t room, int flags)
{
	return received(fd, buffer, recvfrom(fd, buffer, room, flags, NULL, NULL));
}
