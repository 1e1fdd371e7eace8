/*
 * A server whose clients say what it should do wrong: server FAMILY STYLE [CALL].
 *
 * FAMILY is tcp, tcp6, udp or unix. It prints its port, or listens on the file "socket".
 * STYLE says who serves a connection: see the table of styles. CALL is the one that reads requests.
 * Each request is one read, and starts with one of the words in obey().
 */
#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <poll.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <sys/un.h>
#include <unistd.h>

#define CONNECTIONS_MAX 256
#define REQUEST_MAX 8192
#define RESERVED (1UL << 31)
#define FIRST_PART 3
#define LAG_STEPS 20000000

struct request {
	struct sockaddr_storage sender;
	int fd;
	socklen_t sender_size;
	char text[REQUEST_MAX];
};

static const char *reading_call = "read";
static struct pollfd polled[CONNECTIONS_MAX];
static int listener, marked = -1;
static sigjmp_buf survival;

/* For a debugger to find. */
int requests_served;
char *hoard;
__thread int served_here;

static ssize_t receive_message(struct request *request, struct iovec parts[2])
{
	struct mmsghdr one = { .msg_hdr = { .msg_name = &request->sender,
					    .msg_namelen = sizeof(request->sender),
					    .msg_iov = parts,
					    .msg_iovlen = 2 } };
	ssize_t size = !strcmp(reading_call, "recvmsg") ? recvmsg(request->fd, &one.msg_hdr, 0)
		       : recvmmsg(request->fd, &one, 1, 0, NULL) == 1 ? (ssize_t)one.msg_len
								      : -1;

	request->sender_size = one.msg_hdr.msg_namelen;
	return size;
}

static bool receive(struct request *request, int fd)
{
	struct iovec parts[] = { { request->text, FIRST_PART },
				 { request->text + FIRST_PART, REQUEST_MAX - 1 - FIRST_PART } };

	*request = (struct request){ .fd = fd };
	if (!strcmp(reading_call, "read"))
		return read(fd, request->text, REQUEST_MAX - 1) > 0;
	if (!strcmp(reading_call, "readv"))
		return readv(fd, parts, 2) > 0;
	if (strcmp(reading_call, "recvfrom") != 0)
		return receive_message(request, parts) > 0;
	request->sender_size = sizeof(request->sender);
	return recvfrom(fd, request->text, REQUEST_MAX - 1, 0, (struct sockaddr *)&request->sender,
			&request->sender_size) > 0;
}

static void reply(struct request *request, const void *bytes, size_t size)
{
	bool addressed = request->fd == listener;

	sendto(request->fd, bytes, size, MSG_NOSIGNAL,
	       addressed ? (struct sockaddr *)&request->sender : NULL,
	       addressed ? request->sender_size : 0);
}

static void leak(struct request *request)
{
	void (*address)(struct request *) = leak;

	reply(request, &address, sizeof(address));
}

/* A follower's address is told from the leader's by the zone that its code lies in. */
static bool is_follower(void)
{
	return (unsigned long)is_follower >> 40 != 0x20;
}

/* Lets the leader get ahead. */
static void lag(void)
{
	for (volatile long step = 0; is_follower() && step < LAG_STEPS; step++)
		;
}

static __attribute__((noinline)) void fault(void)
{
	int *volatile nowhere = NULL;

	*nowhere = 1; /* NOLINT(clang-analyzer-core.NullDereference) */
}

static void survive(int signal)
{
	siglongjmp(survival, signal);
}

static void fault_and_survive(void)
{
	signal(SIGSEGV, survive);
	if (!sigsetjmp(survival, true))
		fault();
	signal(SIGSEGV, SIG_DFL);
}

/* As servers do that print their own report of a crash. */
static void die_again(int number)
{
	signal(number, SIG_DFL);
	kill(getpid(), number);
}

static void hijack(void)
{
	if (is_follower())
		fault();
	unlink("hijacked");
}

/* Asks the server at that port for a request, as a proxy would ask its back end. */
static void fetch(struct request *request)
{
	struct sockaddr_in address = { AF_INET,
				       htons((in_port_t)strtol(request->text + 5, NULL, 10)),
				       .sin_addr = { htonl(INADDR_LOOPBACK) } };
	int fd = socket(AF_INET, SOCK_STREAM, 0);

	if (connect(fd, (struct sockaddr *)&address, sizeof(address)) || !receive(request, dup(fd)))
		exit(EXIT_FAILURE);
}

/* Leaks the stack's address to the client, or to a file that it then closes. */
static void leak_elsewhere(struct request *request)
{
	void *address = &address;
	FILE *file = *request->text == 'f' ? fopen("my file", "w") : NULL;

	if (!file) {
		reply(request, &address, sizeof(address));
		return;
	}
	lag();
	fprintf(file, "%p\n", address);
	fclose(file);
}

/* "map+" first changes the file itself, and "map!" also acts oddly in the follower. */
static void send_mapped(struct request *request)
{
	static const char *bytes;
	static int fd;

	if (!bytes) {
		fd = open("mapped", O_RDWR);
		bytes = mmap(NULL, 1, PROT_READ, MAP_SHARED, fd, 0);
	}
	if (request->text[3] == '+' && write(fd, "own", 3) != 3)
		exit(EXIT_FAILURE);
	reply(request, request->text[3] == '!' && is_follower() ? "?" : bytes, 1);
}

/* Takes that many MiB, reserves far more, and keeps a secret where no core may look. */
static void grow(struct request *request)
{
	size_t size = strtoul(request->text + 4, NULL, 10) << 20;
	char *hidden = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	hoard = mmap(NULL, RESERVED, PROT_READ | PROT_WRITE,
		     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	memset(hoard, 'h', size);
	hoard[RESERVED - 1] = 'z';
	madvise(hidden, 1, MADV_DONTDUMP);
	for (int i = 0; i < 26; i++)
		hidden[i] = (char)('Z' - i);
}

static bool says(const struct request *request, const char *word)
{
	return !strncmp(request->text, word, strlen(word));
}

/* False if the connection is to be closed. */
static bool obey(struct request *request)
{
	requests_served++;
	served_here++;
	if (says(request, "fetch"))
		fetch(request);
	if (says(request, "mark"))
		marked = request->fd;
	if (says(request, "hold")) {
		marked = request->fd;
		return true;
	}
	if (says(request, "leak") || says(request, "last"))
		leak(request);
	if (says(request, "tell"))
		leak(&(struct request){ .fd = marked });
	if (says(request, "file") || says(request, "stack"))
		leak_elsewhere(request);
	if (says(request, "map")) {
		send_mapped(request);
		return true;
	}
	if (says(request, "quit"))
		signal(SIGSEGV, _exit);
	if (says(request, "hijack"))
		hijack();
	if (says(request, "report"))
		signal(SIGSEGV, die_again);
	if (says(request, "crash") || says(request, "quit") || says(request, "report") ||
	    (says(request, "child") && !fork()))
		fault();
	if (says(request, "grow"))
		grow(request);
	if (says(request, "sync"))
		close(creat("synced", 0600));
	if (says(request, "abort"))
		abort();
	if (says(request, "survive"))
		fault_and_survive();
	if (says(request, "exit"))
		exit(EXIT_SUCCESS);
	reply(request, "ok", 2);
	return !says(request, "last");
}

static void *converse(void *descriptor)
{
	int fd = (int)(long)descriptor;
	struct request request;

	while (receive(&request, fd) && obey(&request))
		;
	close(fd);
	return NULL;
}

static int take_connection(void)
{
	return accept(listener, NULL, NULL);
}

static void watch_connection(void)
{
	int fd = take_connection();

	if (fd >= 0 && fd < CONNECTIONS_MAX)
		polled[fd] = (struct pollfd){ .fd = fd, .events = POLLIN };
}

static void drop_connection(int fd)
{
	polled[fd].fd = -1;
	close(fd);
}

/* A batch reads every request that is ready before it obeys the first. */
static void poll_and_serve(bool in_batches)
{
	static struct request requests[CONNECTIONS_MAX];
	int count = 0;

	poll(polled, CONNECTIONS_MAX, -1);
	for (int fd = 0; fd < CONNECTIONS_MAX; fd++) {
		if (!polled[fd].revents)
			continue;
		if (fd == listener)
			watch_connection();
		else if (!receive(&requests[count], fd) || !(in_batches || obey(&requests[count])))
			drop_connection(fd);
		else
			count += in_batches;
	}
	for (int i = 0; i < count; i++)
		obey(&requests[i]);
}

static void serve_in_loop(void)
{
	poll_and_serve(false);
}

static void serve_in_batches(void)
{
	char go;

	poll_and_serve(true);
	if (marked >= 0 && read(STDIN_FILENO, &go, 1) == 1)
		marked = -1;
}

static void serve_in_thread(void)
{
	pthread_t thread;

	pthread_create(&thread, NULL, converse, (void *)(long)take_connection());
}

static void serve_duplicate(void)
{
	int fd = take_connection(), copy = dup(fd);

	close(fd);
	converse((void *)(long)copy);
}

static void serve_in_child(void)
{
	int fd = take_connection();

	if (!fork()) {
		converse((void *)(long)fd);
		_exit(EXIT_SUCCESS);
	}
	close(fd);
}

/* Processes that share memory share a stream too, and each has its own descriptors. */
static void serve_in_sharing_child(void)
{
	if (mmap(NULL, 1, PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0) != MAP_FAILED)
		serve_in_child();
}

/* Each child maps one file, and so moves into the first one's stream with its connection open. */
static void serve_in_joining_child(void)
{
	int fd = take_connection();
	struct request request;

	if (fork()) {
		close(fd);
		return;
	}
	int file = open("joined", O_RDWR | O_CREAT, 0600);

	if (!receive(&request, fd) || ftruncate(file, 1) ||
	    mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0) == MAP_FAILED)
		_exit(EXIT_FAILURE);
	obey(&request);
	converse((void *)(long)fd);
	_exit(EXIT_SUCCESS);
}

static void serve_after_exec(void)
{
	int fd = take_connection();

	if (!fork() && dup2(fd, STDIN_FILENO) == STDIN_FILENO)
		_exit(execl(program_invocation_name, program_invocation_name, NULL));
	close(fd);
}

static int pass_descriptor(int channel, int fd)
{
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(fd))] = { 0 };
	struct msghdr message = { .msg_iov = &(struct iovec){ &(char){ 0 }, 1 },
				  .msg_iovlen = 1,
				  .msg_control = control,
				  .msg_controllen = sizeof(control) };
	struct cmsghdr *header = (struct cmsghdr *)control;

	*header = (struct cmsghdr){ CMSG_LEN(sizeof(fd)), SOL_SOCKET, SCM_RIGHTS };
	memcpy(CMSG_DATA(header), &fd, sizeof(fd));
	if ((fd < 0 ? recvmsg(channel, &message, 0) : sendmsg(channel, &message, 0)) != 1)
		exit(EXIT_FAILURE);
	memcpy(&fd, CMSG_DATA(header), sizeof(fd));
	return fd;
}

static void serve_in_worker(void)
{
	int channel[2];

	if (socketpair(AF_UNIX, SOCK_STREAM, 0, channel))
		exit(EXIT_FAILURE);
	if (!fork())
		for (;;)
			converse((void *)(long)pass_descriptor(channel[0], -1));
	for (;;)
		close(pass_descriptor(channel[1], take_connection()));
}

static void serve_datagram(void)
{
	struct request request;

	if (receive(&request, listener))
		obey(&request);
}

static const struct {
	const char *name;
	void (*serve)(void);
} styles[] = {
	{ "loop", serve_in_loop },	{ "batch", serve_in_batches },
	{ "thread", serve_in_thread },	{ "dup", serve_duplicate },
	{ "fork", serve_in_child },	{ "share", serve_in_sharing_child },
	{ "exec", serve_after_exec },	{ "pass", serve_in_worker },
	{ "datagram", serve_datagram }, { "join", serve_in_joining_child },
};

static void open_listener(const char *family)
{
	union {
		struct sockaddr any;
		struct sockaddr_in v4;
		struct sockaddr_in6 v6;
		struct sockaddr_un local;
	} address = { .v4 = { AF_INET, .sin_addr = { htonl(INADDR_LOOPBACK) } } };
	socklen_t size = sizeof(address);

	if (!strcmp(family, "tcp6"))
		address.v6 = (struct sockaddr_in6){ AF_INET6, .sin6_addr = IN6ADDR_LOOPBACK_INIT };
	if (!strcmp(family, "unix"))
		address.local = (struct sockaddr_un){ AF_UNIX, "socket" };
	listener =
		socket(address.any.sa_family, strcmp(family, "udp") ? SOCK_STREAM : SOCK_DGRAM, 0);
	if (bind(listener, &address.any, sizeof(address.local)) ||
	    getsockname(listener, &address.any, &size))
		exit(EXIT_FAILURE);
	listen(listener, CONNECTIONS_MAX);
	for (int fd = 0; fd < CONNECTIONS_MAX; fd++)
		polled[fd] = (struct pollfd){ .fd = fd == listener ? fd : -1, .events = POLLIN };
	printf("%d\n", ntohs(address.v4.sin_port));
	fflush(stdout);
}

int main(int argc, char **argv)
{
	if (argc < 3) {
		listener = -1;
		converse((void *)STDIN_FILENO);
		return EXIT_SUCCESS;
	}
	reading_call = argv[3] ?: reading_call;
	signal(SIGCHLD, SIG_IGN);
	open_listener(argv[1]);
	for (size_t i = 0; i < sizeof(styles) / sizeof(*styles); i++)
		while (!strcmp(styles[i].name, argv[2]))
			styles[i].serve();
	return EXIT_FAILURE;
}
