/*
 * A server that diverges on request, and that starts in any of the ways that real ones do.
 *
 * Its arguments are steps, taken in order:
 *   tcp=PORT tcp6=PORT udp=PORT unix=PATH unix=@NAME   listen there
 *   given=FD    serve on that listener            probe=PORT   exit if a server answers there
 *   apart=PORT  a child listens there and on @apart, in a network namespace of its own
 *   early       later sockets get an option, a duplicate and a place in epoll before their bind
 *   reuseport   later sockets share their port
 *   multicast   the last socket joins a group
 *   pidfile=PATH lock=PATH daemon user=UID notify=TEXT
 *   common=PATH the file that the requests "view" and "share" map
 *   refuse=PATH exit with 3 if that exists        diverge=PATH diverge if it does
 *   fork        a child serves each connection    shared   and they all share memory
 *
 * A request is a line. For the replies, see answer().
 */
#include <arpa/inet.h>
#include <err.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#define MUST(call) checked(call, #call)

static bool early, reuseport, forks;
static int poller, last, to_parent[2], common[2];
static const char *socket_file;
static volatile sig_atomic_t hangups, killed_children;

static int checked(long result, const char *call)
{
	if (result == -1)
		err(1, "%s", call);
	return (int)result;
}

static socklen_t unix_address(struct sockaddr_un *address, const char *name)
{
	*address = (struct sockaddr_un){ .sun_family = AF_UNIX };
	strncpy(address->sun_path, name, sizeof(address->sun_path) - 1);
	if (*name == '@')
		address->sun_path[0] = '\0';
	return offsetof(struct sockaddr_un, sun_path) + strlen(name);
}

static void watch(int fd)
{
	MUST(epoll_ctl(poller, EPOLL_CTL_ADD, fd, &(struct epoll_event){ EPOLLIN, { .fd = fd } }));
}

static void listen_at(int type, const void *address, socklen_t size)
{
	int family = ((const struct sockaddr *)address)->sa_family;
	int fd = MUST(socket(family, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));

	last = early ? MUST(dup(fd)) : fd;
	if (reuseport)
		MUST(setsockopt(fd, SOL_SOCKET, SO_REUSEPORT, &(int){ 1 }, sizeof(int)));
	if (early) {
		MUST(setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &(int){ 1 }, sizeof(int)));
		watch(last);
	}
	MUST(bind(fd, address, size));
	if (type == SOCK_STREAM)
		MUST(listen(last, 512));
	if (!early)
		watch(fd);
}

/* As php-fpm does, it first makes sure that no other server answers there. */
static void listen_unix(const char *name)
{
	struct sockaddr_un address;
	socklen_t size = unix_address(&address, name);
	int probe = MUST(socket(AF_UNIX, SOCK_STREAM, 0));

	if (!connect(probe, (struct sockaddr *)&address, size))
		errx(1, "another server listens on %s", name);
	close(probe);
	if (*name != '@')
		unlink(socket_file = name);
	listen_at(SOCK_STREAM, &address, size);
}

/* Twice, so that the site has been patched. */
static void probe(const struct sockaddr_in *address)
{
	struct sockaddr_in local = *address;

	local.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
	for (int i = 0; i < 2; i++) {
		int fd = MUST(socket(AF_INET, SOCK_STREAM, 0));

		if (!connect(fd, (struct sockaddr *)&local, sizeof(local)))
			errx(1, "another server listens on port %d", ntohs(local.sin_port));
		close(fd);
	}
}

/* The child lasts as long as its parent, which goes on once the child listens. */
static void listen_apart(const struct sockaddr_in *address)
{
	int ends[2];
	char byte = 0;

	MUST(socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
	if (MUST(syscall(SYS_clone, CLONE_NEWNET | SIGCHLD, 0, 0, 0, 0))) {
		MUST(read(ends[0], &byte, 1));
		return;
	}
	close(ends[0]);
	poller = MUST(epoll_create1(0));
	listen_at(SOCK_STREAM, address, sizeof(*address));
	listen_unix("@apart");
	MUST(write(ends[1], &byte, 1));
	_exit(MUST(read(ends[1], &byte, 1)));
}

static void notify(const char *text)
{
	struct sockaddr_un address;
	socklen_t size = unix_address(&address, getenv("NOTIFY_SOCKET") ?: "");
	int fd = MUST(socket(AF_UNIX, SOCK_DGRAM, 0));

	sendto(fd, text, strlen(text), 0, (struct sockaddr *)&address, size);
	close(fd);
}

/* Each variant names another folder, so they differ at a lockstep call. */
static void hijack(void)
{
	char path[64];

	snprintf(path, sizeof(path), "/run/hijacked-%p", (void *)hijack);
	mkdir(path, 0700);
}

static bool is(const char *step, const char *name)
{
	return strcspn(step, "=") == strlen(name) && !strncmp(step, name, strlen(name));
}

static void daemonise(void)
{
	if (MUST(fork()))
		_exit(0);
	setsid();
	if (MUST(fork()))
		_exit(0);
}

static void open_common_file(const char *path)
{
	common[0] = MUST(open(path, O_RDONLY));
	common[1] = MUST(open(path, O_RDWR));
}

static void take_step(const char *step)
{
	const char *value = strchrnul(step, '=') + !!strchr(step, '=');
	int number = (int)strtol(value, NULL, 10);
	struct sockaddr_in ipv4 = { .sin_family = AF_INET, .sin_port = htons(number) };
	struct sockaddr_in6 ipv6 = { .sin6_family = AF_INET6, .sin6_port = htons(number) };
	const struct ip_mreqn group = { .imr_multiaddr = { htonl(0xef010203) }, .imr_ifindex = 1 };

	early |= is(step, "early");
	reuseport |= is(step, "reuseport");
	forks |= is(step, "fork");
	if (is(step, "tcp") || is(step, "udp"))
		listen_at(is(step, "tcp") ? SOCK_STREAM : SOCK_DGRAM, &ipv4, sizeof(ipv4));
	else if (is(step, "tcp6"))
		listen_at(SOCK_STREAM, &ipv6, sizeof(ipv6));
	else if (is(step, "unix"))
		listen_unix(value);
	else if (is(step, "given"))
		watch(number);
	else if (is(step, "probe"))
		probe(&ipv4);
	else if (is(step, "apart"))
		listen_apart(&ipv4);
	else if (is(step, "multicast"))
		MUST(setsockopt(last, SOL_IP, IP_ADD_MEMBERSHIP, &group, sizeof(group)));
	else if (is(step, "pidfile"))
		dprintf(MUST(open(value, O_WRONLY | O_CREAT | O_EXCL, 0644)), "%d\n", getpid());
	else if (is(step, "lock"))
		MUST(lockf(MUST(open(value, O_WRONLY | O_CREAT, 0644)), F_TLOCK, 0));
	else if (is(step, "daemon"))
		daemonise();
	else if (is(step, "user"))
		MUST(setuid(number));
	else if (is(step, "notify"))
		notify(value);
	else if (is(step, "refuse") && !access(value, F_OK))
		exit(3);
	else if (is(step, "diverge") && !access(value, F_OK))
		hijack();
	else if (is(step, "common"))
		open_common_file(value);
	else if (is(step, "shared"))
		MUST((long)mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1,
				0));
}

static void map_common_file(int protection)
{
	MUST((long)mmap(NULL, 1, protection, MAP_SHARED, common[!!(protection & PROT_WRITE)], 0));
}

/* Its death then takes a while. */
static void grow(void)
{
	MUST((long)mmap(NULL, 64 << 20, PROT_READ | PROT_WRITE,
			MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0));
}

/* "leak" differs on the fast path, and "tell" does so in what it sends to the main process. */
static int answer(const char *request, int fd, char *reply, size_t room)
{
	int keepalive = 0;

	if (!strcmp(request, "leak\n"))
		return snprintf(reply, room, "%p\n", (void *)answer);
	if (!strcmp(request, "hijack\n"))
		hijack();
	if (!strcmp(request, "tell\n"))
		dprintf(to_parent[1], "/run/told-%p", (void *)answer);
	if (!strcmp(request, "flood\n") && dprintf(fd, "%p\n", (void *)answer))
		while (dprintf(fd, "%200s", "") > 0)
			;
	if (!strcmp(request, "exec\n"))
		execl("/proc/self/exe", "fragile", "diverge=/", NULL);
	if (!strcmp(request, "view\n")) {
		map_common_file(PROT_READ);
		grow();
	}
	if (!strcmp(request, "share\n"))
		map_common_file(PROT_READ | PROT_WRITE);
	if (!strcmp(request, "nap\n"))
		sleep((unsigned)((uintptr_t)answer >> 16));
	if (!strcmp(request, "deaf\n"))
		signal(SIGTERM, SIG_IGN);
	if (!strcmp(request, "exit\n"))
		exit(7);
	getsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &keepalive, &(socklen_t){ sizeof(keepalive) });
	return snprintf(reply, room, "server=%d uid=%d keepalive=%d hangups=%d killed=%d\n",
			forks ? getppid() : getpid(), getuid(), keepalive, hangups,
			killed_children);
}

static bool serve(int fd)
{
	char request[64] = "", reply[128];
	struct sockaddr_storage from = { 0 };
	socklen_t size = sizeof(from);

	if (recvfrom(fd, request, sizeof(request) - 1, 0, (struct sockaddr *)&from, &size) <= 0)
		return false;
	bool is_datagram = size && from.ss_family == AF_INET;

	sendto(fd, reply, answer(request, fd, reply, sizeof(reply)), MSG_NOSIGNAL,
	       is_datagram ? (struct sockaddr *)&from : NULL, is_datagram ? size : 0);
	return true;
}

static void attend(int fd)
{
	char path[64] = "";
	int client = accept(fd, NULL, NULL);

	if (fd == to_parent[0] && read(fd, path, sizeof(path) - 1) > 0) {
		mkdir(path, 0700);
	} else if (client < 0) {
		serve(fd);
	} else if (!forks || !MUST(fork())) {
		while (serve(client))
			;
		if (forks)
			_exit(close(client));
	}
	close(client);
}

static void on_signal(int number)
{
	int status;

	hangups += number == SIGHUP;
	while (number == SIGCHLD && waitpid(-1, &status, WNOHANG) > 0)
		killed_children += status == SIGKILL;
	if (number != SIGTERM)
		return;
	notify("STOPPING=1");
	if (socket_file)
		unlink(socket_file);
	_exit(0);
}

int main(int argc, char **argv)
{
	const struct sigaction action = { .sa_handler = on_signal, .sa_flags = SA_RESTART };
	struct epoll_event event;

	sigaction(SIGHUP, &action, NULL);
	sigaction(SIGTERM, &action, NULL);
	sigaction(SIGCHLD, &action, NULL);
	poller = MUST(epoll_create1(0));
	MUST(pipe2(to_parent, O_DIRECT)); /* What goes through any other pipe may differ. */
	watch(to_parent[0]);
	for (int i = 1; i < argc; i++)
		take_step(argv[i]);
	for (;;)
		if (epoll_wait(poller, &event, 1, -1) == 1)
			attend(event.data.fd);
}
