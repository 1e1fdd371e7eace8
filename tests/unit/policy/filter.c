/* The arbiter's verdicts, from an interpreter of its program and from the kernel. */
#include "tests/unit/unit.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <linux/seccomp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "native.h"
#include "policy/back-ends.h"
#include "policy/policy.h"
#include "proto/abi.h"

#define WINDOW 0x234500000000UL
#define GATE (WINDOW + CODE_GATE_RETURN)
#define WAIT (WINDOW + CODE_WAIT_RETURN)
#define ELSEWHERE 0x7f0012345678UL
#define OPEN_HOW (WINDOW + WINDOW_PLAN)
#define X32_BIT 0x40000000
#define RESIDUE 0xdeadbeef00000000UL

#define ALLOWS(ip, number, ...) \
	allows(&(struct seccomp_data){ number, NATIVE_AUDIT, ip, { __VA_ARGS__ } })

static struct policy policy;
static struct plan plan;
static struct sock_fprog filter;
static unsigned steps;

static bool jumps(const struct sock_filter *op, u32 value)
{
	switch (op->code) {
	case BPF_JMP | BPF_JEQ | BPF_K:
		return value == op->k;
	case BPF_JMP | BPF_JGT | BPF_K:
		return value > op->k;
	default:
		assert_int_equal(op->code, BPF_JMP | BPF_JGE | BPF_K);
		return value >= op->k;
	}
}

static bool allows(const struct seccomp_data *data)
{
	u32 value = 0;

	steps = 0;
	for (u32 at = 0;; at++, steps++) {
		assert_true(at < filter.len);

		const struct sock_filter *op = &filter.filter[at];

		if (op->code == (BPF_RET | BPF_K)) {
			assert_true(op->k == SECCOMP_RET_ALLOW || op->k == SECCOMP_RET_TRACE);
			return op->k == SECCOMP_RET_ALLOW;
		}
		if (op->code == (BPF_LD | BPF_W | BPF_ABS))
			memcpy(&value, (const u8 *)data + op->k, sizeof(value));
		else if (op->code == (BPF_ALU | BPF_AND | BPF_K))
			value &= op->k;
		else if (op->code == (BPF_JMP | BPF_JA))
			at += op->k;
		else
			at += jumps(op, value) ? op->jt : op->jf;
	}
}

static void build(void)
{
	struct error error;

	free(filter.filter);
	policy_compile(&policy, &plan);
	if (!filter_build(&plan, WINDOW, &filter, &error))
		fail_msg("%s", error.text);
}

static int set_up(void **state)
{
	(void)state;
	policy = (struct policy){ .level = LEVEL_CONNECTION, .local = { "/srv" } };
	plan.follower = false;
	build();
	return 0;
}

/* What the table says of a call whose range, if it has one, starts at 0 and is short. */
static bool expected(const struct seccomp_data *data)
{
	struct decoded call;
	u64 registers[CALL_ARGS];

	memcpy(registers, data->args, sizeof(registers));
	table_decode(&call, data->nr, registers);

	const struct row *row = &rows[call.row];
	enum route route = plan.route[call.row];

	if (call.row == ROW_mprotect || route == ROUTE_PRIVATE)
		return call.row != ROW_mremap && route != ROUTE_DENIED;
	if (data->instruction_pointer != GATE)
		return false;
	if (call.row == ROW_restart_syscall)
		return !plan.follower;
	if (call.row == ROW_getsockopt_TCP_NODELAY && !plan.follower &&
	    (plan.route[ROW_recvfrom] == ROUTE_FAST || plan.route[ROW_recvmsg] == ROUTE_FAST ||
	     plan.route[ROW_recvmmsg] == ROUTE_FAST))
		return true;
	if (plan.follower && row->executor != BY_ALL)
		return call.row == ROW_pread64 || call.row == ROW_close;
	if (call.row == ROW_openat)
		return plan.opens_anywhere && !(call.args[2] & O_CREAT);
	return (route == ROUTE_FAST || route == ROUTE_FAST_NONSOCKET) &&
	       row->hook < HOOK_FIRST_MONITOR && row->hook != HOOK_SOCKET;
}

static void check(struct seccomp_data data)
{
	const u64 places[] = { GATE, ELSEWHERE };

	for (size_t i = 0; i < COUNT_OF(places); i++) {
		data.instruction_pointer = places[i];
		if (allows(&data) != expected(&data))
			fail_msg("level %d, place %zu: wrong verdict on %d(%#llx, %#llx, %#llx)",
				 policy.level, i, data.nr, data.args[0], data.args[1],
				 data.args[2]);
	}
}

static void check_command(struct seccomp_data data, enum selector selector, u64 command)
{
	if (selector == SELECT_OPTION) {
		data.args[1] = command >> 32 | RESIDUE;
		data.args[2] = (u32)command | RESIDUE;
	} else {
		data.args[selector == SELECT_FUTEX ? 1 : selector - SELECT_ARG0] =
			command | RESIDUE;
	}
	check(data);
}

static void check_every_call(void)
{
	for (int number = 0; number < ABI_NUMBER_LIMIT + 8; number++) {
		struct seccomp_data data = { .nr = number, .arch = NATIVE_AUDIT };
		struct decoded call;

		check(data);
		abi_decode(&call, number, (u64[CALL_ARGS]){ 0 });
		for (int row = call.row + 1; row < ROW_COUNT && (rows[row].flags & ROW_COMMAND);
		     row++)
			for (unsigned bit = 0; bit <= 40; bit++)
				check_command(data, rows[call.row].selector,
					      rows[row].command ^ (1UL << bit >> 1));
	}
}

static void agrees_with_the_table_at_every_level(void **state)
{
	(void)state;
	for (policy.level = LEVEL_NONE; policy.level <= LEVEL_PROCESS; policy.level++) {
		for (int follower = 0; follower < 2; follower++) {
			plan.follower = follower;
			build();
			check_every_call();
		}
	}
}

/* libseccomp shapes its tree by the number of rules, so the verdicts must hold for any subset. */
static void agrees_with_the_table_whatever_is_denied(void **state)
{
	unsigned seed = 1;

	(void)state;
	for (int round = 1; round <= 30; round++) {
		for (unsigned row = 0; row < ROW_COUNT; row++)
			policy.deny[row] = rand_r(&seed) % 32 < round;
		build();
		check_every_call();
	}
}

static void held_output_never_passes_the_gate(void **state)
{
	static const int writes[] = { SYS_write,     SYS_writev,    SYS_pwrite64,
				      SYS_pwritev,   SYS_pwritev2,  SYS_sendto,
				      SYS_sendmsg,   SYS_sendmmsg,  SYS_sendfile,
				      SYS_splice,    SYS_tee,	    SYS_vmsplice,
				      SYS_ftruncate, SYS_fallocate, SYS_copy_file_range };

	(void)state;
	policy.held_output = true;
	build();
	for (size_t i = 0; i < COUNT_OF(writes); i++)
		assert_false(ALLOWS(GATE, writes[i], 1));
	assert_true(ALLOWS(GATE, SYS_read, 1));
}

static void only_the_exact_gate_counts(void **state)
{
	(void)state;
	assert_true(ALLOWS(GATE, SYS_write, 1));
	assert_false(ALLOWS(GATE + 1, SYS_write, 1));
	assert_false(ALLOWS(GATE - 4, SYS_brk, 0));
	assert_false(ALLOWS(WAIT - 4, SYS_brk, 0));
	assert_false(ALLOWS(GATE + WINDOW_SIZE, SYS_write, 1));
	assert_false(ALLOWS(CODE_GATE_RETURN, SYS_write, 1));
	assert_false(ALLOWS(WINDOW + CODE_TRAMPOLINE, SYS_write, 1));
	assert_false(ALLOWS(WAIT, SYS_write, 1));
}

static void other_entry_points_are_traced(void **state)
{
	const u64 places[] = { GATE, WAIT, ELSEWHERE };

	(void)state;
	for (size_t i = 0; i < COUNT_OF(places); i++) {
		struct seccomp_data narrow = { SYS_brk, NATIVE_AUDIT_32, places[i], { 0 } };

		assert_false(allows(&narrow));
		assert_false(ALLOWS(places[i], SYS_brk | X32_BIT, 0));
		assert_false(ALLOWS(places[i], -1, 0));
	}
	assert_false(ALLOWS(ELSEWHERE, NUMBER_PARK, 0));
	assert_false(ALLOWS(WAIT, NUMBER_NUDGE, 0));
}

static void only_plain_anonymous_mappings_are_private(void **state)
{
	const u64 plain = MAP_PRIVATE | MAP_ANONYMOUS;
	const u64 others[] = { plain | MAP_FIXED, plain | MAP_FIXED_NOREPLACE, plain | MAP_SHARED,
			       MAP_SHARED | MAP_ANONYMOUS, MAP_PRIVATE };

	(void)state;
	assert_true(ALLOWS(ELSEWHERE, SYS_mmap, 0, 4096, PROT_READ, plain | MAP_STACK));
	assert_false(ALLOWS(ELSEWHERE, SYS_mmap, 0, 4096, PROT_NONE, plain));
	assert_false(ALLOWS(ELSEWHERE, SYS_mmap, 0, 4096, PROT_READ | PROT_EXEC, plain));
	for (size_t i = 0; i < COUNT_OF(others); i++)
		assert_false(ALLOWS(ELSEWHERE, SYS_mmap, 0, 4096, PROT_READ, others[i]));
	assert_false(ALLOWS(ELSEWHERE, SYS_mprotect, ELSEWHERE, 4096, PROT_EXEC));
	assert_false(ALLOWS(ELSEWHERE, SYS_mprotect, 4096, 4096, PROT_EXEC));
	policy.deny[ROW_mmap] = true;
	build();
	assert_false(ALLOWS(ELSEWHERE, SYS_mmap, 0, 4096, PROT_READ, plain));
}

static void check_ranges(u64 ip, int number, u64 third)
{
	const u64 below = WINDOW - 4 * GIB;

	assert_true(ALLOWS(ip, number, WINDOW + WINDOW_SIZE, 64 * GIB, third));
	assert_true(ALLOWS(ip, number, ELSEWHERE, 4096, third));
	assert_true(ALLOWS(ip, number, below - 4096, 4 * GIB - 1, third));
	assert_false(ALLOWS(ip, number, below - 4096, 4 * GIB, third));
	assert_false(ALLOWS(ip, number, 0, ELSEWHERE, third));
	assert_false(ALLOWS(ip, number, below, 4096, third));
	assert_false(ALLOWS(ip, number, WINDOW - 4096, 8192, third));
	assert_false(ALLOWS(ip, number, WINDOW, 4096, third));
	assert_false(ALLOWS(ip, number, WINDOW | 1UL << 56, 4096, third));
	assert_false(ALLOWS(ip, number, WINDOW + WINDOW_SIZE - 4096, 4096, third));
}

static void private_ranges_avoid_the_window(void **state)
{
	const u64 places[] = { GATE, ELSEWHERE };

	(void)state;
	for (size_t i = 0; i < COUNT_OF(places); i++) {
		check_ranges(places[i], SYS_munmap, 0);
		check_ranges(places[i], SYS_mprotect, PROT_WRITE);
		for (unsigned row = ROW_madvise + 1; rows[row].executor == BY_EACH; row++)
			check_ranges(places[i], SYS_madvise, rows[row].command);
		assert_false(ALLOWS(places[i], SYS_madvise, ELSEWHERE, 4096, MADV_REMOVE));
		assert_false(ALLOWS(places[i], SYS_mremap, ELSEWHERE, 4096, 8192));
	}
}

static void sends_cannot_connect(void **state)
{
	(void)state;
	assert_true(ALLOWS(GATE, SYS_sendto, 3, 0, MSG_FASTOPEN, MSG_NOSIGNAL));
	assert_false(ALLOWS(GATE, SYS_sendto, 3, 0, 0, MSG_FASTOPEN | MSG_NOSIGNAL));
	assert_false(ALLOWS(GATE, SYS_sendmsg, 3, 0, MSG_FASTOPEN));
	assert_false(ALLOWS(GATE, SYS_sendmmsg, 3, 0, 1, MSG_FASTOPEN));
}

static void opens_take_their_flags_from_the_plan(void **state)
{
	(void)state;
	for (u64 at = OPEN_HOW - 64; at < OPEN_HOW + 1024; at++) {
		u64 offset = at - OPEN_HOW;
		bool entry = offset < OPEN_HOW_COUNT * OPEN_HOW_STRIDE && !(at % OPEN_HOW_STRIDE);

		assert_int_equal(ALLOWS(GATE, SYS_openat2, 0, 0, at, 24), entry);
	}
	assert_false(ALLOWS(GATE, SYS_openat2, 0, 0, OPEN_HOW + WINDOW_SIZE, 24));
	assert_false(ALLOWS(ELSEWHERE, SYS_openat2, 0, 0, OPEN_HOW, 24));
	for (int number = 0; number < ABI_NUMBER_LIMIT; number++) {
		struct decoded call;

		table_decode(&call, number, (u64[CALL_ARGS]){ 0 });
		assert_false(call.row == ROW_openat && ALLOWS(GATE, number, 0));
	}
	policy.level = LEVEL_SOCKET_RW;
	build();
	assert_false(ALLOWS(GATE, SYS_openat2, 0, 0, OPEN_HOW, 24));
}

static void an_open_anywhere_only_reads(void **state)
{
	const u64 changing[] = { O_WRONLY, O_RDWR, O_CREAT, O_TRUNC, O_TMPFILE };

	(void)state;
	policy.level = LEVEL_PROCESS;
	build();
	assert_true(ALLOWS(GATE, SYS_openat, 0, 0, O_RDONLY | O_CLOEXEC | O_DIRECTORY));
	assert_false(ALLOWS(ELSEWHERE, SYS_openat, 0, 0, O_RDONLY));
	for (size_t i = 0; i < COUNT_OF(changing); i++)
		assert_false(ALLOWS(GATE, SYS_openat, 0, 0, changing[i]));
	policy.lockstep[ROW_close] = true;
	build();
	assert_false(ALLOWS(GATE, SYS_openat, 0, 0, O_RDONLY));
}

static void a_new_socket_reaches_nobody(void **state)
{
	(void)state;
	assert_false(ALLOWS(GATE, SYS_socket, AF_INET, SOCK_STREAM, 0));
	policy.level = LEVEL_PROCESS;
	build();
	assert_true(ALLOWS(GATE, SYS_socket, AF_INET6, SOCK_STREAM | SOCK_NONBLOCK, IPPROTO_TCP));
	assert_false(ALLOWS(GATE, SYS_socket, AF_INET, SOCK_DGRAM, 0));
	assert_false(ALLOWS(GATE, SYS_socket, AF_INET, SOCK_RAW, IPPROTO_TCP));
	assert_false(ALLOWS(GATE, SYS_socket, AF_INET, SOCK_STREAM, IPPROTO_SCTP));
	assert_false(ALLOWS(GATE, SYS_socket, AF_VSOCK, SOCK_STREAM, 0));
	assert_false(ALLOWS(GATE, SYS_socketpair, AF_UNIX, SOCK_DGRAM, 0));
}

static void connects_take_their_address_from_the_plan(void **state)
{
	const struct back_end *last = &plan.back_ends.each[BACK_ENDS_MAX - 1];
	u64 sealed = plan_address(&plan, WINDOW, last);
	struct error error;
	char path[32];

	(void)state;
	for (int i = 0; i <= BACK_ENDS_MAX; i++) {
		snprintf(path, sizeof(path), "/run/%d.sock", i);
		assert_int_equal(back_ends_add(&policy.back_ends, path, &error), i < BACK_ENDS_MAX);
	}
	build();
	assert_true(ALLOWS(GATE, SYS_connect, 3, sealed, last->size));
	assert_false(ALLOWS(GATE, SYS_connect, 3, sealed, last->size - 1));
	assert_false(ALLOWS(GATE, SYS_connect, 3, sealed + 1, last->size));
	assert_false(ALLOWS(GATE, SYS_connect, 3, sealed + WINDOW_SIZE, last->size));
	assert_false(ALLOWS(ELSEWHERE, SYS_connect, 3, sealed, last->size));
	policy.level = LEVEL_SOCKET_RW;
	build();
	assert_false(ALLOWS(GATE, SYS_connect, 3, sealed, last->size));
}

static void a_follower_reads_only_local_files(void **state)
{
	(void)state;
	plan.follower = true;
	build();
	assert_true(ALLOWS(GATE, SYS_openat2, 0, 0, OPEN_HOW, 24));
	assert_true(ALLOWS(GATE, SYS_pread64, 3));
	assert_false(ALLOWS(GATE, SYS_read, 3));
	assert_false(ALLOWS(GATE, SYS_write, 3));
	policy.local.paths[0] = '\0';
	build();
	assert_true(ALLOWS(GATE, SYS_rt_sigprocmask, 0));
	assert_false(ALLOWS(GATE, SYS_openat2, 0, 0, OPEN_HOW, 24));
	assert_false(ALLOWS(GATE, SYS_pread64, 3));
	assert_false(ALLOWS(GATE, SYS_pwrite64, 3));
	assert_true(ALLOWS(GATE, SYS_close, 3));
}

static void the_second_gate_only_waits_and_wakes_in_the_window(void **state)
{
	(void)state;
	for (u64 op = 0; op < 512; op++)
		assert_int_equal(ALLOWS(WAIT, SYS_futex, WINDOW + WINDOW_CONTROL, op),
				 op == FUTEX_WAIT || op == FUTEX_WAKE);
	assert_false(ALLOWS(WAIT, SYS_futex, WINDOW - 4, FUTEX_WAKE));
	assert_false(ALLOWS(WAIT, SYS_futex, WINDOW + WINDOW_SIZE, FUTEX_WAKE));
	assert_false(ALLOWS(WAIT, SYS_brk, 0));
}

static void hot_calls_take_few_steps(void **state)
{
	const int hot[] = { SYS_read,	  SYS_writev,	     SYS_epoll_pwait, SYS_accept4,
			    SYS_sendfile, SYS_clock_gettime, SYS_close,	      SYS_recvfrom };

	(void)state;
	for (size_t i = 0; i < COUNT_OF(hot); i++) {
		assert_true(ALLOWS(GATE, hot[i], 3));
		assert_in_range(steps, 1, 24);
	}
}

static void a_misaligned_window_is_refused(void **state)
{
	struct sock_fprog other;
	struct error error;

	(void)state;
	assert_false(filter_build(&plan, WINDOW + 4096, &other, &error));
	assert_non_null(strstr(error.text, "aligned"));
}

/* Without a tracer a traced call gives ENOSYS, even exit: so the child reports through memory. */
static void the_kernel_accepts_it(void **state)
{
	volatile bool *ok = mmap(NULL, 1, PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	pid_t child = fork();

	(void)state;
	assert_true(child >= 0);
	if (child == 0) {
		prctl(PR_SET_DUMPABLE, 0, 0, 0, 0);
		(void)signal(SIGILL, SIG_DFL);
		*ok = prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
		      prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0 &&
		      syscall(SYS_brk, 0) > 0 && syscall(SYS_getppid) == -1 && errno == ENOSYS;
		__builtin_trap();
	}
	assert_int_equal(waitpid(child, NULL, 0), child);
	assert_true(*ok);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup(agrees_with_the_table_at_every_level, set_up),
		cmocka_unit_test_setup(agrees_with_the_table_whatever_is_denied, set_up),
		cmocka_unit_test_setup(held_output_never_passes_the_gate, set_up),
		cmocka_unit_test_setup(only_the_exact_gate_counts, set_up),
		cmocka_unit_test_setup(other_entry_points_are_traced, set_up),
		cmocka_unit_test_setup(only_plain_anonymous_mappings_are_private, set_up),
		cmocka_unit_test_setup(private_ranges_avoid_the_window, set_up),
		cmocka_unit_test_setup(sends_cannot_connect, set_up),
		cmocka_unit_test_setup(opens_take_their_flags_from_the_plan, set_up),
		cmocka_unit_test_setup(an_open_anywhere_only_reads, set_up),
		cmocka_unit_test_setup(a_new_socket_reaches_nobody, set_up),
		cmocka_unit_test_setup(connects_take_their_address_from_the_plan, set_up),
		cmocka_unit_test_setup(a_follower_reads_only_local_files, set_up),
		cmocka_unit_test_setup(the_second_gate_only_waits_and_wakes_in_the_window, set_up),
		cmocka_unit_test_setup(hot_calls_take_few_steps, set_up),
		cmocka_unit_test_setup(a_misaligned_window_is_refused, set_up),
		cmocka_unit_test_setup(the_kernel_accepts_it, set_up),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
