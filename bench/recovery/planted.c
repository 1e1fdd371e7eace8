/* Preloaded, this gives a web server a bug: it answers "GET /bug" with an address of code. */
#undef _FORTIFY_SOURCE
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

static ssize_t inspect(int fd, const void *bytes, ssize_t size)
{
	static const char trigger[] = "GET /bug";
	void *secret = (void *)inspect;

	if (size >= (ssize_t)strlen(trigger) && !memcmp(bytes, trigger, strlen(trigger)))
		send(fd, &secret, sizeof(secret), MSG_NOSIGNAL);
	return size;
}

/* nginx reads its requests with this, and lighttpd with read(). */
ssize_t recv(int fd, void *bytes, size_t size, int flags)
{
	return inspect(fd, bytes, recvfrom(fd, bytes, size, flags, NULL, NULL));
}

extern ssize_t __read(int fd, void *bytes, size_t size); /* NOLINT: libc's other name for it. */

ssize_t read(int fd, void *bytes, size_t size)
{
	return inspect(fd, bytes, __read(fd, bytes, size));
}
