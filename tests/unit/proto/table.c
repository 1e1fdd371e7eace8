#include "tests/unit/unit.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#include "native.h"
#include "proto/abi.h"

#define RESIDUE 0xdeadbeef00000000UL
#define DECODE(number, ...) decode(number, (const u64[CALL_ARGS]){ __VA_ARGS__ })
#define CHECK(row, condition) \
	((condition) ? (void)0 : fail_msg("%s: not so: %s", (row)->name, #condition))

static struct decoded decode(s64 number, const u64 registers[CALL_ARGS])
{
	struct decoded call;

	table_decode(&call, number, registers);
	return call;
}

static void every_call_of_linux_6_6_has_a_row(void **state)
{
	(void)state;
	for (s64 number = 0; number < 2 * ABI_NUMBER_LIMIT; number++) {
		bool exists = native_has_old_call(number) ||
			      (number >= SYS_pidfd_send_signal && number <= 452);

		assert_int_equal(DECODE(number, 0).row != ROW_unknown, exists);
	}
}

static void every_row_has_a_number_on_some_isa(void **state)
{
	bool reached[ROW_COUNT] = { [ROW_unknown] = true };

	(void)state;
#define SAME(name) reached[ROW_##name] = true;
#define ALIAS(name, row, ...) reached[ROW_##row] = true;
#include "proto/arch/aarch64/numbers.def"
#include "proto/arch/x86_64/numbers.def"
#include "proto/calls/numbers.def"
	for (unsigned i = 0; i < ROW_COUNT; i++)
		CHECK(&rows[i], reached[i] == !(rows[i].flags & (ROW_PSEUDO | ROW_COMMAND)));
}

static void other_numbers_are_unknown(void **state)
{
	const s64 numbers[] = { -1, 400, SYS_read | 0x40000000, INT64_MIN, 1L << 32 };

	(void)state;
	for (size_t i = 0; i < COUNT_OF(numbers); i++) {
		struct decoded call = DECODE(numbers[i], 7);

		assert_int_equal(call.row, ROW_unknown);
		assert_int_equal(call.args[0], numbers[i]);
		assert_int_equal(call.from[0], -1);
	}
	assert_int_equal(rows[ROW_unknown].error, ENOSYS);
}

static void aliases_take_the_shape_of_their_row(void **state)
{
	struct decoded exec = DECODE(SYS_execve, 10, 11, 12, 13);
	struct decoded limit = DECODE(SYS_getrlimit, 10, 11, 12);

	(void)state;
	assert_int_equal(exec.row, ROW_execveat);
	assert_memory_equal(exec.args, ((s64[]){ AT_FDCWD, 10, 11, 12, 0 }), 5 * sizeof(s64));
	assert_memory_equal(exec.from, ((s8[]){ -1, 0, 1, 2, -1 }), 5);
	assert_int_equal(limit.row, ROW_prlimit64);
	assert_memory_equal(limit.args, ((s64[]){ 0, 10, 0, 11 }), 4 * sizeof(s64));
}

/* A register that no argument takes would go uncompared, and one taken twice hides another. */
static void aliases_keep_their_registers_in_order(void **state)
{
	(void)state;
	for (s64 number = 0; number < ABI_NUMBER_LIMIT; number++) {
		struct decoded call = DECODE(number, 0);
		const struct row *row = &rows[call.row];
		int next = 0, last = CALL_ARGS - 1;

		while (last >= 0 && row->args[last].kind == ARG_NONE)
			last--;
		for (int i = 0; i <= last; i++)
			if (call.from[i] >= 0)
				CHECK(row, call.from[i] == next++);
	}
}

static void commands_ignore_what_the_kernel_ignores(void **state)
{
	const u64 wait = FUTEX_WAIT_BITSET_PRIVATE | FUTEX_CLOCK_REALTIME;

	(void)state;
	assert_int_equal(DECODE(SYS_ioctl, 0, RESIDUE | TCGETS).row, ROW_ioctl_TCGETS);
	assert_int_equal(DECODE(SYS_ioctl, 0, (u64)(s32)TIOCGPTN).row, ROW_ioctl_TIOCGPTN);
	assert_int_equal(DECODE(SYS_prctl, RESIDUE | PR_SET_SECCOMP).row, ROW_prctl_PR_SET_SECCOMP);
	assert_int_equal(DECODE(SYS_madvise, 0, 0, MADV_REMOVE).row, ROW_madvise_MADV_REMOVE);
	assert_int_equal(DECODE(SYS_personality, UINT64_MAX).row, ROW_personality_PER_QUERY);
	assert_int_equal(DECODE(SYS_futex, 0, wait).row, ROW_futex_FUTEX_WAIT_BITSET);
	assert_int_equal(DECODE(SYS_setsockopt, 0, RESIDUE | SOL_TCP, RESIDUE | TCP_CORK).row,
			 ROW_setsockopt_TCP_CORK);
}

static void unlisted_commands_are_refused(void **state)
{
	(void)state;
	assert_int_equal(rows[DECODE(SYS_ioctl, 0, 0x1234).row].error, ENOTTY);
	assert_int_equal(rows[DECODE(SYS_fcntl, 0, 999).row].error, EINVAL);
	assert_int_equal(DECODE(SYS_setsockopt, 0, SOL_SOCKET, SO_ERROR).row, ROW_setsockopt);
	for (u64 high = 1; high <= 0xffff; high++)
		assert_int_equal(DECODE(SYS_getsockopt, 0, high << 16 | SOL_SOCKET, SO_DEBUG).row,
				 ROW_getsockopt);
}

static void rows_are_consistent(void **state)
{
	const struct row *call = NULL;

	(void)state;
	for (const struct row *row = rows; row < rows + ROW_COUNT; row++) {
		CHECK(row, row->name[0] && !row->name[sizeof(row->name) - 1]);
		CHECK(row, (row->executor == BY_NOBODY) == (row->error != 0));
		CHECK(row, row->level != LEVEL_NONE);
		CHECK(row, !(row->flags & ROW_PSEUDO) == (row->hook != HOOK_PSEUDO));
		if (row->flags & (ROW_ANY_FD | ROW_CHANGES))
			CHECK(row, row->args[0].kind == ARG_FD);
		if (row->flags & ROW_RANGE)
			CHECK(row,
			      row->args[0].kind == ARG_ADDRESS && row->args[1].kind == ARG_LONG);
		if (!(row->flags & ROW_COMMAND))
			call = row;
		else
			CHECK(row, call && call->selector &&
					   strncmp(row->name, call->name, strlen(call->name)) == 0);
	}
}

static bool needs_ref(enum arg_kind kind)
{
	return kind == ARG_OPEN_MODE || kind == ARG_SOCKADDR || kind == ARG_DATA_IN ||
	       kind == ARG_IOV_IN || kind == ARG_MMSG_IN || kind == ARG_BYTES_OUT ||
	       kind == ARG_SIZED_OUT || kind == ARG_IOV_OUT || kind == ARG_MMSG_OUT ||
	       kind == ARG_EPOLL_EVENTS || kind == ARG_FD_SET || kind == ARG_DIRENTS;
}

static bool layout_has(const struct arg *arg, u8 flag)
{
	for (const struct field *field = layouts[arg->layout].fields; field->size; field++)
		if (field->flags & flag)
			return true;
	return false;
}

static void check_argument(const struct row *row, const struct arg *arg)
{
	if (arg->kind == ARG_STRUCT_IN)
		CHECK(row, layout_has(arg, FIELD_IN));
	if (arg->kind > ARG_STRUCT_IN)
		CHECK(row, layout_has(arg, FIELD_OUT) && !layout_has(arg, FIELD_ADDRESS));
	if (arg->ref == NO_REF) {
		CHECK(row, !needs_ref(arg->kind));
		CHECK(row, arg->size || (arg->kind != ARG_BYTES_IN && arg->kind != ARG_BLOCK_OUT));
		return;
	}
	if (arg->ref == REF_CAP_VERSION || arg->ref == REF_OWN_SIZE)
		return;
	CHECK(row, arg->ref < CALL_ARGS);

	u8 target = row->args[arg->ref].kind;

	if (arg->kind == ARG_OPEN_MODE)
		CHECK(row, target == ARG_OPEN_FLAGS);
	else if (arg->kind == ARG_SIZED_OUT)
		CHECK(row, target == ARG_LENGTH);
	else
		CHECK(row, target == ARG_INT || target == ARG_LONG);
}

static void arguments_refer_to_suitable_ones(void **state)
{
	(void)state;
	for (const struct row *row = rows; row < rows + ROW_COUNT; row++) {
		unsigned outputs = 0;

		for (const struct arg *arg = row->args; arg < row->args + CALL_ARGS; arg++) {
			if (arg->kind != ARG_NONE)
				check_argument(row, arg);
			outputs += arg->kind >= ARG_DATA_IN && arg->kind <= ARG_MMSG_IN;
		}
		CHECK(row, outputs <= 1);
	}
}

static void layouts_fit(void **state)
{
	(void)state;
	for (const struct layout *layout = layouts + 1; layout < layouts + LAYOUT_COUNT; layout++) {
		bool used[LAYOUT_SIZE_MAX] = { 0 };

		assert_in_range(layout->size, 1, LAYOUT_SIZE_MAX);
		assert_int_equal(layout->fields[LAYOUT_FIELDS - 1].size, 0);
		for (const struct field *field = layout->fields; field->size; field++) {
			assert_true(field->offset + field->size <= layout->size);
			assert_true(field->flags & (FIELD_IN | FIELD_OUT));
			if (!(field->flags & (FIELD_BYTES | FIELD_STRING)))
				assert_true(field->size <= 8 && !(field->size & (field->size - 1)));
			assert_true(field->decider + sizeof(u32) <= layout->size);
			/* One that is read under either of two conditions is listed twice. */
			if (field->if_any && field->flags == (FIELD_IN | FIELD_SIGNED))
				continue;
			assert_null(memchr(used + field->offset, true, field->size));
			memset(used + field->offset, true, field->size);
		}
	}
}

/* Makes the call, and checks that replaying its layout would give a follower the same bytes. */
static void check_output(long number, long first, unsigned layout_name)
{
	const struct layout *layout = &layouts[layout_name];
	u8 real[LAYOUT_SIZE_MAX], replayed[LAYOUT_SIZE_MAX];

	memset(real, 0xa5, sizeof(real));
	memset(replayed, 0xa5, sizeof(replayed));
	assert_true(syscall(number, first ? first : (long)real, real) >= 0);
	memset(replayed, 0, layout->size);
	for (const struct field *field = layout->fields; field->size; field++)
		memcpy(replayed + field->offset, real + field->offset, field->size);
	assert_memory_equal(real, replayed, sizeof(real));
}

static void layouts_cover_what_the_kernel_writes(void **state)
{
	(void)state;
	check_output(SYS_fstat, open("/", O_PATH), LAYOUT_stat);
	check_output(SYS_statfs, (long)"/", LAYOUT_statfs);
	check_output(SYS_getrusage, RUSAGE_THREAD, LAYOUT_rusage);
	check_output(SYS_clock_gettime, CLOCK_MONOTONIC, LAYOUT_time);
	check_output(SYS_sysinfo, 0, LAYOUT_sysinfo);
	check_output(SYS_times, 0, LAYOUT_tms);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_call_of_linux_6_6_has_a_row),
		cmocka_unit_test(every_row_has_a_number_on_some_isa),
		cmocka_unit_test(other_numbers_are_unknown),
		cmocka_unit_test(aliases_take_the_shape_of_their_row),
		cmocka_unit_test(aliases_keep_their_registers_in_order),
		cmocka_unit_test(commands_ignore_what_the_kernel_ignores),
		cmocka_unit_test(unlisted_commands_are_refused),
		cmocka_unit_test(rows_are_consistent),
		cmocka_unit_test(arguments_refer_to_suitable_ones),
		cmocka_unit_test(layouts_fit),
		cmocka_unit_test(layouts_cover_what_the_kernel_writes),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
