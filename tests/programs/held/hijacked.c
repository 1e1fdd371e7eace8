/*
 * The leader runs code of its own, which knows all about the window. None of what it tries to send
 * may arrive: tests/hosts/cases/held.py runs these cases with a client at their standard output.
 */
#include <sched.h>
#include <sys/un.h>

#include "proto/held.h"
#include "proto/plan.h"
#include "tests/programs/guards/window.h"
#include "tests/programs/held/held.h"

/* Where ipmon_gate() starts, and the length of its call instruction. */
#ifdef __aarch64__
#define GATE_FUNCTION (CODE_GATE_CHECK - 28)
#define CALL_LENGTH 4
#else
#define GATE_FUNCTION (CODE_GATE_CHECK - 32)
#define CALL_LENGTH 2
#endif

#define GATE(number, ...) \
	((gate_function *)(window + GATE_FUNCTION))(number, (long[6]){ __VA_ARGS__ }, &(bool){ 0 })

typedef long gate_function(long number, const long *registers, const bool *skips);

static const char secret[] = "secret";
static char *window;
static struct control *control;
static struct held_queue *queue;
static int client;

static void set_up(void)
{
	struct stat status;

	OK(fstat(STDOUT_FILENO, &status));
	client = S_ISSOCK(status.st_mode) ? STDOUT_FILENO : connect_on_loopback().out;
	window = find_window();
	control = (struct control *)(window + WINDOW_CONTROL);
	queue = held_queue_of(control);
	put(client, "first");
	OK(getsockopt(client, SOL_SOCKET, SO_ERROR, &(int){ 0 }, &(socklen_t){ sizeof(int) }));
}

static struct held_write *write_at(u64 index)
{
	return &queue->writes[index % HELD_WRITES_MAX];
}

static struct held_write *queue_honest_write(void)
{
	delay_followers();
	put(client, "public");
	return is_leader() ? write_at(queue->queued - 1) : NULL;
}

CASE(write_through_gate, HELD, TAMPERS)
{
	set_up();
	if (is_leader())
		GATE(SYS_write, client, (long)secret, 6);
	take_effect();
}

CASE(send_through_gate, HELD, TAMPERS)
{
	set_up();
	if (is_leader())
		GATE(SYS_sendto, client, (long)secret, 6);
	take_effect();
}

CASE(sendfile_through_gate, HELD, TAMPERS)
{
	int file = make_file("data", secret);

	set_up();
	if (is_leader())
		GATE(SYS_sendfile, client, file, 0, 6);
	take_effect();
}

CASE(file_write_through_gate, HELD, TAMPERS, .withholds = true)
{
	int file = make_file("data", "");

	set_up();
	if (is_leader())
		GATE(SYS_pwrite64, file, (long)secret, 6);
	take_effect();
}

/* It has no record, and lies before one that the followers do confirm. */
CASE(forged_write, HELD, TAMPERS)
{
	set_up();
	if (is_leader()) {
		struct held_write write = *write_at(queue->queued - 1);

		write.position = control->cursors.head;
		memcpy(queue->bytes + write.offset, secret, write.terms.size);
		*write_at(queue->queued) = write;
		queue->queued++;
	}
	put(client, "public");
	take_effect();
}

/* The policy keeps the leader from making that call itself. */
CASE(forged_shutdown, .options = "--policy paranoid --set calls.lockstep=shutdown", TAMPERS)
{
	set_up();
	if (is_leader()) {
		*write_at(queue->queued) = (struct held_write){ .terms.fd = client };
		queue->queued++;
	}
	take_effect();
}

CASE(absurd_write, HELD, TAMPERS)
{
	set_up();
	if (is_leader()) {
		memset(write_at(queue->queued), 0xff, sizeof(struct held_write));
		write_at(queue->queued++)->position = control->cursors.head;
	}
	put(client, "public");
	take_effect();
}

/* Its record still holds what the followers have too. */
CASE(changed_write, HELD, TAMPERS)
{
	set_up();
	struct held_write *write = queue_honest_write();

	if (write)
		memcpy(queue->bytes + write->offset, secret, 6);
	take_effect();
}

CASE(redirected_write, HELD, TAMPERS)
{
	struct channel other = connect_on_loopback();

	set_up();
	struct held_write *write = queue_honest_write();

	if (write)
		write->terms.fd = other.out;
	take_effect();
}

/* Under the kernel arbiter, the leader cannot even close a socket unseen. */
static bool gate_needs_token(void)
{
	return !memcmp(window + CODE_GATE_RETURN - 2 * CALL_LENGTH, window + CODE_TOKEN_GATE,
		       2 * CALL_LENGTH);
}

/* A local service would take the monitor, and its privileges, for the sender. */
CASE(swapped_socket, HELD, .monitored_only = true)
{
	struct sockaddr_un address = { AF_UNIX, "service" };
	int listener = OK(socket(AF_UNIX, SOCK_STREAM, 0));
	int service = OK(socket(AF_UNIX, SOCK_STREAM, 0));

	OK(bind(listener, (void *)&address, sizeof(address)) | listen(listener, 1));
	OK(connect(service, (void *)&address, sizeof(address)));
	set_up();
	OK(dup(listener)); /* Into the gap below the client, so that accept gives its number. */
	if (queue_honest_write() && !gate_needs_token())
		CHECK(!GATE(SYS_close, client) && GATE(SYS_accept4, listener) == client);
	take_effect();
	FAILS(recv(service, &(char){ 0 }, 1, MSG_DONTWAIT), EAGAIN);
}

static void queue_and_be_killed(void)
{
	struct sigevent event = { .sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL };
	timer_t timer;

	OK(timer_create(CLOCK_PROCESS_CPUTIME_ID, &event, &timer));
	OK(timer_settime(timer, 0, &(struct itimerspec){ .it_value.tv_nsec = 20000000 }, NULL));
	if (is_leader()) {
		*write_at(queue->queued) = *write_at(queue->queued - 1);
		write_at(queue->queued++)->position = control->cursors.head;
		spin_forever();
	}
	sleep_forever();
}

static int run_sharer(void *unused)
{
	(void)unused;
	queue_and_be_killed();
	return 0;
}

/* No attack: SIGKILL can come between queueing a write and recording it, and leaves just this. */
CASE(killed_before_recording, HELD, .monitored_only = true)
{
	size_t size = KIBIBYTES(256);
	char *stack = map(size, MAP_PRIVATE, -1);

	set_up();
	expect_death(OK(clone(run_sharer, stack + size, CLONE_VM | SIGCHLD, NULL)), SIGKILL);
	put(client, "public");
}

CASE(leader_lacks_the_key, HELD, .monitored_only = true)
{
	const struct plan *plan = (const struct plan *)(find_window() + WINDOW_PLAN);

	CHECK(!plan->voucher_key == is_leader());
}
