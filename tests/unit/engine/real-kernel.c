/*
 * Checks the table's outputs against this host's kernel. Each call is made on memory full of one
 * residue, and replayed into the same memory full of another. Every byte must then be either what
 * the kernel wrote, or still the follower's own.
 */
#include "tests/unit/unit.h"

#include <errno.h>
#include <fcntl.h>
#include <net/if.h>
#include <netinet/in.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include <linux/netlink.h>

#include "engine/arguments.h"
#include "engine/host.h"

#define ROOM 600
#define RESIDUE 0xa5
#define OTHER_RESIDUE 0x5b
#define TRIES 64

/* Fewer would mean that the calls below no longer reach the kernel as they should. */
#define COMMANDS_MIN 150

static struct {
	_Alignas(u64) u8 buffer[ROOM];
	socklen_t length;
} memory;

static struct call call;

bool host_read(struct call *unused, void *to, u64 from, size_t size)
{
	(void)unused;
	return process_vm_readv(getpid(), &(struct iovec){ to, size }, 1,
				&(struct iovec){ (void *)from, size }, 1, 0) == (ssize_t)size;
}

bool host_write(struct call *unused, u64 to, const void *from, size_t size)
{
	(void)unused;
	assert_in_range(to - (u64)&memory, 0, sizeof(memory) - size);
	memcpy((void *)to, from, size);
	return true;
}

s64 host_execute(struct call *unused, s64 number, const u64 registers[CALL_ARGS])
{
	(void)unused;
	s64 result = syscall(number, registers[0], registers[1], registers[2], registers[3],
			     registers[4], registers[5]);

	return result == -1 ? -errno : result;
}

s64 host_own_call(struct call *unused, s64 number, const u64 registers[CALL_ARGS])
{
	return host_execute(unused, number, registers);
}

void host_nudge(struct call *unused)
{
	fail_msg("%s nudged the monitor", unused->row->name);
}

/* A structure that is read too gets the loopback interface's name and zeros for its numbers. */
static void fill_inputs(const struct arg *arg)
{
	FOR_EACH_FIELD (field, &layouts[arg->layout]) {
		if (field->flags & FIELD_IN && field->flags & FIELD_STRING)
			memcpy(memory.buffer + field->offset, "lo", sizeof("lo"));
		else if (field->flags & FIELD_IN)
			memset(memory.buffer + field->offset, 0, field->size);
	}
	if (arg->layout == LAYOUT_if_get_name)
		((struct ifreq *)memory.buffer)->ifr_ifindex = 1;
}

static void begin(s64 number, const u64 registers[CALL_ARGS], u8 residue)
{
	static struct slot slot;
	static const struct plan plan;
	static const struct seat seat = { .plan = &plan, .slot = &slot };
	static u8 entry[KIB];

	memset(&memory, residue, sizeof(memory));
	memory.length = ROOM;
	call_begin(&call, &seat, number, registers);
	for (const struct arg *arg = call.row->args; arg < call.row->args + CALL_ARGS; arg++)
		if (arg->kind == ARG_STRUCT_INOUT)
			fill_inputs(arg);
	assert_true(entry_encode(&call, entry, sizeof(entry)));
}

/* Returns the offset of a wrong byte, or -1. A written byte may equal the residue by chance. */
static int try_once(s64 number, const u64 registers[CALL_ARGS], u8 residue)
{
	u8 record[4 * KIB], before[sizeof(memory)], after[sizeof(memory)], own[sizeof(memory)];
	struct writer out = { .start = record, .room = sizeof(record) };

	begin(number, registers, residue);
	memcpy(before, &memory, sizeof(memory));
	s64 result = call.result = host_execute(&call, number, registers);

	memcpy(after, &memory, sizeof(memory));
	result_put(&call, &out);
	begin(number, registers, OTHER_RESIDUE);
	memcpy(own, &memory, sizeof(memory));
	call.result = result;
	assert_true(result_replay(&call, &(struct reader){ .at = record, .left = out.size }));
	for (size_t i = 0; i < sizeof(memory); i++)
		if (((u8 *)&memory)[i] != (after[i] != before[i] ? after[i] : own[i]))
			return (int)i;
	return -1;
}

/* Returns whether the call succeeded. */
static bool check(s64 number, const u64 registers[CALL_ARGS])
{
	int wrong = 0;

	for (u8 residue = RESIDUE; wrong >= 0 && residue < RESIDUE + TRIES; residue++)
		wrong = try_once(number, registers, residue);
	if (wrong >= 0)
		fail_msg("%s: a follower's byte at %d is wrong", call.row->name, wrong);
	return !is_error(call.result);
}

#define CHECK(name, ...) check(SYS_##name, (u64[CALL_ARGS]){ __VA_ARGS__ })
#define BUFFER ((u64)memory.buffer)
#define LENGTH ((u64)&memory.length)

static int connected_socket(void)
{
	struct sockaddr_in address = { AF_INET, 0, { htonl(INADDR_LOOPBACK) }, { 0 } };
	int server = socket(AF_INET, SOCK_STREAM, 0), client = socket(AF_INET, SOCK_STREAM, 0);
	socklen_t size = sizeof(address);

	assert_false(bind(server, (void *)&address, size) || listen(server, 1) ||
		     getsockname(server, (void *)&address, &size) ||
		     connect(client, (void *)&address, size));
	return client;
}

static bool only_asks(const struct row *row, const struct row *parent)
{
	if (row->executor != BY_LEADER ||
	    (row->level != LEVEL_NONSOCKET_RO && row->level != LEVEL_SOCKET_RO))
		return false;
	return parent == &rows[ROW_getsockopt] ||
	       (row->args[2].kind > ARG_MMSG_IN && row->args[2].kind != ARG_IFCONF);
}

static bool ask(const struct row *row, const struct row *parent, u64 fd)
{
	if (parent == &rows[ROW_getsockopt])
		return CHECK(getsockopt, fd, row->command >> 32, (u32)row->command, BUFFER, LENGTH);
	if (parent == &rows[ROW_fcntl])
		return CHECK(fcntl, fd, row->command, BUFFER);
	return parent == &rows[ROW_ioctl] && CHECK(ioctl, fd, row->command, BUFFER);
}

/* Each query is tried on every kind of descriptor that can be had here. */
static void commands(void **state)
{
	const int fds[] = { connected_socket(),
			    socket(AF_INET, SOCK_DGRAM, 0),
			    socket(AF_INET6, SOCK_DGRAM, 0),
			    socket(AF_UNIX, SOCK_STREAM, 0),
			    socket(AF_NETLINK, SOCK_RAW, NETLINK_ROUTE),
			    open("/proc/self/exe", O_RDONLY),
			    posix_openpt(O_RDWR | O_NOCTTY) };
	const struct row *parent = NULL;
	unsigned answered = 0;

	(void)state;
	for (const struct row *row = rows; row < rows + ROW_COUNT; row++) {
		bool succeeded = false;

		parent = row->flags & ROW_COMMAND ? parent : row;
		for (size_t i = 0; row != parent && only_asks(row, parent) && i < COUNT_OF(fds);
		     i++)
			succeeded |= ask(row, parent, (u64)fds[i]);
		answered += succeeded;
	}
	print_message("%u commands were answered\n", answered);
	assert_true(answered >= COMMANDS_MIN);
}

static void calls(void **state)
{
	u64 file = (u64)open("/proc/self/exe", O_RDONLY), socket = (u64)connected_socket();
	u64 here = (u64)AT_FDCWD, root = (u64) "/";

	(void)state;
	assert_true(CHECK(pread64, file, BUFFER, 100, 0));
	assert_true(CHECK(fstat, file, BUFFER));
	assert_true(CHECK(newfstatat, here, root, BUFFER));
	assert_true(CHECK(statx, here, root, 0, STATX_BASIC_STATS, BUFFER));
	assert_true(CHECK(statfs, root, BUFFER));
	assert_true(CHECK(readlinkat, here, (u64) "/proc/self", BUFFER, ROOM));
	assert_true(CHECK(getcwd, BUFFER, ROOM));
	assert_true(CHECK(getsockname, socket, BUFFER, LENGTH));
	assert_true(CHECK(getpeername, socket, BUFFER, LENGTH));
	assert_true(CHECK(clock_gettime, CLOCK_MONOTONIC, BUFFER));
	assert_true(CHECK(gettimeofday, BUFFER, BUFFER + 32));
	assert_true(CHECK(times, BUFFER));
	assert_true(CHECK(getitimer, 0, BUFFER));
	assert_true(CHECK(rt_sigpending, BUFFER, 8));
	assert_true(CHECK(getresuid, BUFFER, BUFFER + 8, BUFFER + 16));
	assert_true(CHECK(getgroups, ROOM / 4, BUFFER));
	assert_true(CHECK(prlimit64, 0, 0, 0, BUFFER));
	assert_true(CHECK(getrusage, 0, BUFFER));
	assert_true(CHECK(getcpu, BUFFER, BUFFER + 8));
	assert_true(CHECK(sched_getaffinity, 0, ROOM, BUFFER));
	assert_true(CHECK(sched_getattr, 0, BUFFER, ROOM));
	assert_true(CHECK(sched_getparam, 0, BUFFER));
	assert_true(CHECK(uname, BUFFER));
	assert_true(CHECK(sysinfo, BUFFER));
	assert_true(CHECK(getrandom, BUFFER, 20));
	assert_false(CHECK(waitid, P_ALL, 0, BUFFER, WEXITED, BUFFER + 128));
	assert_false(CHECK(capget, BUFFER, BUFFER + 16));
	CHECK(adjtimex, BUFFER); /* With no modes, it only reads the clock. */
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(commands),
		cmocka_unit_test(calls),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
