#include "report/backtrace.h"

#include <limits.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "base/cleanup.h"
#include "base/error.h"
#include "report/client.h"

static char *socket_name(int fd, bool peer)
{
	struct sockaddr_storage address;
	socklen_t size = sizeof(address);

	if ((peer ? getpeername(fd, (struct sockaddr *)&address, &size)
		  : getsockname(fd, (struct sockaddr *)&address, &size)) < 0)
		return NULL;
	return address_text(&address, size);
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
