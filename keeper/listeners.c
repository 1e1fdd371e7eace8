/* Finds the sockets on which the program waits for clients. */
#include <fcntl.h>
#include <search.h>
#include <string.h>
#include <sys/pidfd.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "keeper/internal.h"

struct search {
	void (*visit)(struct server_socket *listener, pid_t holder);
	int pidfd;
	void *seen; /* A tree of links' targets, since many descriptors may be one socket. */
};

/* -1 if the socket has none such. */
int socket_option(int fd, int level, int name)
{
	int value = 0;

	return getsockopt(fd, level, name, &value, &(socklen_t){ sizeof(value) }) ? -1 : value;
}

char *path_in_task(pid_t tid, int directory, const char *path)
{
	if (*path == '/')
		return text_format("/proc/%d/root%s", tid, path);
	return directory == AT_FDCWD ? text_format("/proc/%d/cwd/%s", tid, path)
				     : text_format("/proc/%d/fd/%d/%s", tid, directory, path);
}

bool listener_describe(int fd, struct server_socket *listener)
{
	struct stat status;

	*listener = (struct server_socket){ .fd = fd,
					    .type = socket_option(fd, SOL_SOCKET, SO_TYPE),
					    .address_size = sizeof(listener->address) };
	if (fstat(fd, &status) ||
	    getsockname(fd, (struct sockaddr *)&listener->address, &listener->address_size))
		return false;
	listener->inode = status.st_ino;
	getsockopt(fd, SOL_SOCKET, SO_NETNS_COOKIE, &listener->network,
		   &(socklen_t){ sizeof(listener->network) });
	return true;
}

bool listener_has_name(const struct server_socket *listener)
{
	if (listener->address.ss_family == AF_UNIX)
		return listener->address_size > offsetof(struct sockaddr_un, sun_path);
	/* The port has the same place in both. */
	return (listener->address.ss_family == AF_INET ||
		listener->address.ss_family == AF_INET6) &&
	       ((const struct sockaddr_in *)&listener->address)->sin_port;
}

bool listener_is_wildcard(const struct server_socket *listener)
{
	const struct sockaddr_storage *address = &listener->address;

	return address->ss_family == AF_INET
		       ? !((const struct sockaddr_in *)address)->sin_addr.s_addr
		       : IN6_IS_ADDR_UNSPECIFIED(
				 &((const struct sockaddr_in6 *)address)->sin6_addr);
}

static bool waits_for_clients(const struct server_socket *listener)
{
	struct sockaddr_storage peer;

	if (listener->type != SOCK_DGRAM)
		return socket_option(listener->fd, SOL_SOCKET, SO_ACCEPTCONN) == 1;
	return getpeername(listener->fd, (struct sockaddr *)&peer, &(socklen_t){ sizeof(peer) });
}

static int compare_texts(const void *a, const void *b)
{
	return strcmp(a, b);
}

static void consider(pid_t pid, int fd, const char *target, void *with)
{
	struct search *search = with;
	struct server_socket listener;

	if (strncmp(target, "socket:", strlen("socket:")) != 0 ||
	    tfind(target, &search->seen, compare_texts))
		return;
	int copy = pidfd_getfd(search->pidfd, fd, 0);

	if (copy < 0)
		return;
	must(tsearch(must(strdup(target)), &search->seen, compare_texts));
	if (listener_describe(copy, &listener) && listener_has_name(&listener) &&
	    waits_for_clients(&listener))
		search->visit(&listener, pid);
	if (listener.fd >= 0)
		close(listener.fd);
}

void listeners_each(void (*visit)(struct server_socket *listener, pid_t holder))
{
	struct process_list list = processes_list();
	struct search search = { .visit = visit };

	for (size_t i = 0; i < list.count; i++) {
		AUTO_CLOSE int pidfd = pidfd_open(list.pids[i], 0);

		search.pidfd = pidfd;
		processes_each_fd(list.pids[i], consider, &search);
	}
	tdestroy(search.seen, free);
	free(list.pids);
}
