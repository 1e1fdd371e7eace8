/* level = process and network.peers: what leaves lockstep, and what must not. */
#include <sys/eventfd.h>
#include <sys/un.h>

#include "tests/programs/divergence/odd.h"
#include "tests/programs/network.h"

#define PROCESS "--set monitor.level=process"
#define PEERS PROCESS " --set network.peers=@/listed"
#define FEW_WAIT ".calls.lockstep < 100 and .calls.traced < 100"
#define EACH_WAITS ".calls.lockstep >= 100"
#define WAITING_CALLS 100

CASE(handlers, .options = PROCESS, .counters = FEW_WAIT)
{
	struct sigaction old;

	for (int i = 0; i < HOT_CALLS; i++) {
		handle(SIGUSR1, i % 2 ? count_signal : SIG_IGN, 0);
		OK(sigaction(SIGUSR1, NULL, &old));
		CHECK(old.sa_handler == (i % 2 ? count_signal : SIG_IGN));
	}
	raise(SIGUSR1);
	CHECK(signals_counted == 1);
}

/* A bad pointer faults inside ipmon. With SIGSEGV blocked, the kernel then forgets its action. */
CASE(fault_handler_outlasts_hidden_fault, .options = PROCESS)
{
	struct sigaction now;

	for (int i = 0; i < 3; i++)
		handle(SIGSEGV, i < 2 ? SIG_DFL : count_signal, 0);
	mask_signal(SIG_BLOCK, SIGSEGV);
	for (int i = 0; i < 3; i++)
		FAILS(syscall(SYS_faccessat, AT_FDCWD, 8, F_OK), EFAULT);
	OK(sigaction(SIGSEGV, NULL, &now));
	CHECK(now.sa_handler == count_signal);
}

CASE(new_descriptors, .options = PROCESS, .counters = ".calls.lockstep < 100")
{
	for (int i = 0; i < WAITING_CALLS; i++) {
		struct channel pipe = make_pipe(), pair = make_socket_pair(SOCK_STREAM);
		int made[] = { pipe.in,
			       pipe.out,
			       pair.in,
			       pair.out,
			       OK(dup(pipe.in)),
			       OK(eventfd(0, 0)),
			       OK(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) };

		CONSUME(made);
		for (size_t each = 0; each < LENGTH(made); each++)
			OK(close(made[each]));
	}
}

CASE(datagram_sockets_wait, .options = PROCESS, .counters = EACH_WAITS)
{
	for (int i = 0; i < WAITING_CALLS; i++)
		OK(close(OK(socket(AF_INET, SOCK_DGRAM, 0))));
}

CASE(datagram_pairs_wait, .options = PROCESS, .counters = EACH_WAITS)
{
	for (int i = 0; i < WAITING_CALLS; i++)
		make_socket_pair(SOCK_DGRAM);
}

CASE(reading_opens, .options = PROCESS, .counters = FEW_WAIT)
{
	make_file("page", "text");
	OK(symlink("page", "link"));
	for (int i = 0; i < HOT_CALLS; i++) {
		expect_file(i % 2 ? "page" : "link", "text");
		FAILS(open("missing", O_RDONLY), ENOENT);
	}
}

CASE(link_in_local_tree, .options = PROCESS " --set files.local=@", .counters = FEW_WAIT)
{
	char *link;

	make_file("page", "text");
	OK(symlink("page", "link"));
	OK(asprintf(&link, "%s/link", getenv("PWD")));
	for (int i = 0; i < HOT_CALLS; i++)
		expect_file(link, "text");
}

static void make_opens_hot(void)
{
	for (int i = 0; i < 3; i++)
		OK(close(OK(open("pending", O_RDONLY))));
}

CASE(own_memory_stays_refused, .options = PROCESS, .monitored_only = true,
     .notice = "/proc/PID/mem")
{
	make_opens_hot();
	FAILS(open("/proc/self/mem", O_RDONLY), EACCES);
}

CASE(own_addresses_stay_apart, .options = PROCESS, .kind = "data")
{
	char start[16];

	make_opens_hot();
	int fd = OK(open("/proc/self/maps", O_RDONLY));

	for (int i = 0; i < 3; i++) {
		CHECK(read(fd, start, sizeof(start)) == sizeof(start));
		CONSUME(start);
	}
	take_effect();
}

CASE(stored_address_is_seen_through_new_descriptor, .options = PROCESS, .kind = "data")
{
	int fd = make_file("data", "........");
	void **stored = map(PAGE, MAP_SHARED, fd), *copy;

	make_opens_hot();
	for (int i = 0; i < 4; i++) {
		*stored = i < 3 ? NULL : &copy;
		CHECK(read(OK(open("data", O_RDONLY)), &copy, sizeof(copy)) == sizeof(copy));
	}
	*stored = NULL;
	take_effect();
}

ODD_CASE(reading_open_is_compared, .options = PROCESS, .kind = "argument")
{
	make_opens_hot();
	FAILS(open(is_odd() ? "odd" : "even", O_RDONLY), ENOENT);
	take_effect();
}

/* run-case finds any file that a stopped run has left. */
ODD_CASE(creating_open_waits, .options = PROCESS, .kind = "argument")
{
	make_opens_hot();
	OK(open(is_odd() ? "odd" : "even", O_RDONLY | O_CREAT, 0600));
	take_effect();
}

static struct sockaddr_un address_of(const char *name)
{
	struct sockaddr_un address;

	fill_with_residue(&address, sizeof(address));
	address.sun_family = AF_UNIX;
	snprintf(address.sun_path, sizeof(address.sun_path), "%s/%s", getenv("PWD"), name);
	return address;
}

static void connect_often(const char *name, int times)
{
	struct sockaddr_un address = address_of(name);
	int listener = OK(socket(AF_UNIX, SOCK_STREAM, 0));

	OK(bind(listener, &address, sizeof(address)));
	OK(listen(listener, 1));
	while (times--) {
		int client = OK(socket(AF_UNIX, SOCK_STREAM, 0));

		OK(connect(client, &address, sizeof(address)));
		int server = OK(accept(listener, NULL, NULL));

		put(client, "request");
		expect_text(server, "request");
		OK(close(client));
		OK(close(server));
	}
}

CASE(listed_back_end, .options = PEERS, .counters = FEW_WAIT)
{
	connect_often("listed", HOT_CALLS);
}

CASE(other_back_end_waits, .options = PEERS, .counters = EACH_WAITS)
{
	connect_often("listed-not", WAITING_CALLS);
}

/* The kernel is given the list's address and length, which must not hide a bad one. */
CASE(back_end_of_bad_length, .options = PEERS " --set network.peers=127.0.0.1:1")
{
	struct sockaddr_storage padded;
	struct sockaddr_un local = address_of("listed");
	struct sockaddr_in inet = { AF_INET, htons(1), { htonl(INADDR_LOOPBACK) }, { 0 } };

	connect_often("listed", 3);
	memcpy(&padded, &local, sizeof(local));
	FAILS(connect(OK(socket(AF_UNIX, SOCK_STREAM, 0)), (void *)&padded, sizeof(padded)),
	      EINVAL);
	FAILS(connect(OK(socket(AF_INET, SOCK_STREAM, 0)), &inet, sizeof(inet) - 1), EINVAL);
}
