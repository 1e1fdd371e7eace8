#include "report/backtrace.h"

#include <limits.h>
#include <netdb.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>

#include "base/cleanup.h"
#include "base/error.h"

union address {
	struct sockaddr any;
	struct sockaddr_un local;
	struct sockaddr_storage room;
};

static char *unix_name(const struct sockaddr_un *address, socklen_t size)
{
	int length = (int)size - (int)offsetof(struct sockaddr_un, sun_path);

	if (length <= 0)
		return must(strdup("(unnamed)"));
	if (address->sun_path[0])
		return text_format("%.*s", length, address->sun_path);
	return text_format("@%.*s", length - 1, address->sun_path + 1);
}

static char *socket_name(int fd, bool peer)
{
	union address address = { 0 };
	socklen_t size = sizeof(address);
	char host[NI_MAXHOST], port[NI_MAXSERV];

	if ((peer ? getpeername(fd, &address.any, &size) : getsockname(fd, &address.any, &size)) <
	    0)
		return NULL;
	if (address.any.sa_family == AF_UNIX)
		return unix_name(&address.local, size);
	if (getnameinfo(&address.any, size, host, sizeof(host), port, sizeof(port),
			NI_NUMERICHOST | NI_NUMERICSERV) != 0)
		return NULL;
	return text_format(address.any.sa_family == AF_INET6 ? "[%s]:%s" : "%s:%s", host, port);
}

static char *socket_describe(pid_t pid, int fd)
{
	AUTO_CLOSE int process = (int)syscall(SYS_pidfd_open, pid, 0);
	AUTO_CLOSE int copy = (int)syscall(SYS_pidfd_getfd, process, fd, 0);
	AUTO_FREE char *local = socket_name(copy, false);
	AUTO_FREE char *peer = socket_name(copy, true);

	if (!local)
		return NULL;
	return peer ? text_format("socket %s, peer %s", local, peer)
		    : text_format("socket %s", local);
}

char *descriptor_describe(pid_t pid, int fd)
{
	AUTO_FREE char *link = text_format("/proc/%d/fd/%d", pid, fd);
	char target[PATH_MAX + 1] = { 0 }, *addresses = NULL;

	if (readlink(link, target, PATH_MAX) < 0)
		return NULL;
	if (strncmp(target, "socket:", strlen("socket:")) == 0)
		addresses = socket_describe(pid, fd);
	return addresses ? addresses : must(strdup(target));
}
