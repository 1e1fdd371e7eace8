/* The fetch cache against a model that keeps one flag for each byte, and staging at its limits. */
#include <sys/syscall.h>

#include "tests/unit/unit.h"

#include "engine/arguments.h"
#include "monitor/flow/internal.h"
#include "monitor/tasks/internal.h"
#include "tests/unit/monitor/parked.h"

#define SIZE 20000
#define HOLE_START 9000
#define HOLE_END 9100
#define SEEDS 60
#define STEPS 3000

static struct fetch_cache cache;
static struct task *task;
static u8 memory[SIZE], first[SIZE];
static bool known[SIZE];
static unsigned asked;

static bool is_mapped(u64 from, size_t size)
{
	return from < SIZE && size <= SIZE - from &&
	       (from >= HOLE_END || from + size <= HOLE_START);
}

/* Like the kernel, it may fill part of the destination and then fail. */
static bool source(const void *variant, void *to, u64 from, size_t size)
{
	asked++;
	memset(to, 0xee, size);
	return is_mapped(from, size) && memcpy(to, (const u8 *)variant + from, size);
}

static void read_both(u64 from, size_t size)
{
	static u8 got[SIZE];
	bool has_new = false;

	asked = 0;
	assert_int_equal(fetch_read(&cache, got, from, size, source, memory),
			 is_mapped(from, size));
	if (!is_mapped(from, size))
		return;
	for (u64 at = from; at < from + size; at++) {
		has_new |= !known[at];
		first[at] = known[at] ? first[at] : memory[at];
		known[at] = true;
	}
	assert_memory_equal(got, first + from, size);
	assert_int_equal(asked, has_new);
}

static void forget_both(void)
{
	fetch_forget(&cache);
	memset(known, 0, sizeof(known));
}

static void take_step(u64 longest)
{
	u64 from = (u64)random() % SIZE, size = 1 + (u64)random() % longest;
	long choice = random() % 1000;

	if (choice < 600) {
		read_both(from, size);
	} else if (choice == 999) {
		forget_both();
	} else if (is_mapped(from, size)) {
		for (u64 at = from; at < from + size; at++)
			memory[at] = (u8)(memory[at] + at + 1);
		/* By the monitor, or else behind its back. */
		if (choice < 700) {
			fetch_overwrite(&cache, from, memory + from, size);
			memcpy(first + from, memory + from, size);
		}
	}
}

static void the_first_bytes_win(void **state)
{
	static const u64 longest[] = { 2, 16, 200, 10000 };

	(void)state;
	for (unsigned seed = 1; seed <= SEEDS; seed++) {
		srandom(seed);
		for (unsigned step = 0; step < STEPS; step++)
			take_step(random() % 50 ? longest[seed % 3] : longest[3]);
		forget_both();
	}
}

static void a_range_that_wraps_is_bad(void **state)
{
	u8 got[16];

	(void)state;
	read_both(0, sizeof(got));
	assert_false(fetch_read(&cache, got, UINT64_MAX, sizeof(got), source, memory));
	assert_false(fetch_read(&cache, got, UINT64_MAX - 7, sizeof(got), source, memory));
	forget_both();
}

static u32 word_at(u64 address)
{
	u32 word;

	assert_true(task_read(task, &word, address, sizeof(word)));
	return word;
}

static void the_monitor_sees_its_own_writes_and_the_next_call_sees_all(void **state)
{
	static volatile u32 word = 1;

	(void)state;
	assert_int_equal(word_at((u64)&word), 1);
	word = 2;
	assert_int_equal(word_at((u64)&word), 1);
	assert_true(task_write(task, (u64)&word, &(u32){ 3 }, sizeof(word)));
	assert_int_equal(word_at((u64)&word), 3);
	word = 4;
	task_end_call(task);
	assert_null(task->tracee.fetched.storage.chunks);
	assert_int_equal(word_at((u64)&word), 4);
	task_end_call(task);
}

/* Else a variant could have old bytes compared, by naming the place where new ones will go. */
static void staged_bytes_are_never_stale(void **state)
{
	u64 place = task->seat.window + WINDOW_FETCH;

	(void)state;
	assert_int_not_equal(word_at(place), 7);
	assert_int_equal(stage_bytes(task, &(u32){ 7 }, sizeof(u32)), place);
	assert_int_equal(word_at(place), 7);
	task_end_call(task);
}

static void a_million_pieces_are_staged(void **state)
{
	static struct mmsghdr messages[VECTORS_MAX];
	static struct iovec vectors[VECTORS_MAX];

	(void)state;
	for (size_t i = 0; i < VECTORS_MAX; i++) {
		vectors[i] = (struct iovec){ memory + 2 * i, 1 };
		messages[i].msg_hdr = (struct msghdr){ .msg_iov = vectors, .msg_iovlen = 1024 };
	}
	trap(task, SYS_sendmmsg, (u64[CALL_ARGS]){ 0, (u64)messages, VECTORS_MAX });
	assert_true(stage_arguments(task));
	assert_null(task->in_hand.extents->next);

	const struct mmsghdr *copies = (void *)argument(&task->call, 1);
	const u8 *last = copies[1023].msg_hdr.msg_iov[1023].iov_base;

	assert_true(window_overlaps((u64)last, 1));
	assert_int_equal(*last, memory[2046]);
	task_end_call(task);
}

static void a_read_is_given_the_vectors_that_were_compared(void **state)
{
	struct iovec vector = { memory, 5 };

	(void)state;
	trap(task, SYS_readv, (u64[CALL_ARGS]){ 0, (u64)&vector, 1 });
	vector.iov_len = 500;
	assert_true(stage_arguments(task));
	assert_memory_equal((void *)task->call.registers[1], (&(struct iovec){ memory, 5 }),
			    sizeof(vector));
	task_end_call(task);
}

/* The variables that --allow was checked against are those that the new image gets. */
static void a_follower_stages_the_exec_that_it_agrees_to(void **state)
{
	char variable[] = "LD_PRELOAD=/good", *environment[] = { variable, NULL };
	Dmvx__Annex annex = DMVX__ANNEX__INIT;

	(void)state;

	trap(task, SYS_execve, (u64[CALL_ARGS]){ (u64) "/", 0, (u64)environment });
	memcpy(variable, "LD_PRELOAD=/evil", sizeof(variable));
	assert_true(agreement_answer(task, &(struct received){ .bytes = memory, .annex = &annex }));
	assert_string_equal(*(char **)argument(&task->call, 3), "LD_PRELOAD=/good");
	task_end_call(task);
}

static void a_path_that_finds_no_room_is_not_a_bad_address(void **state)
{
	u64 address;

	(void)state;
	trap(task, SYS_chdir, (u64[CALL_ARGS]){ (u64) "/" });
	assert_null(stage_space(task, UINT64_MAX, &address));
	assert_non_null(stage_space(task, FETCH_SIZE - 1, &address));
	assert_false(stage_arguments(task));
	task_end_call(task);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_first_bytes_win),
		cmocka_unit_test(a_range_that_wraps_is_bad),
		cmocka_unit_test(the_monitor_sees_its_own_writes_and_the_next_call_sees_all),
		cmocka_unit_test(staged_bytes_are_never_stale),
		cmocka_unit_test(a_million_pieces_are_staged),
		cmocka_unit_test(a_read_is_given_the_vectors_that_were_compared),
		cmocka_unit_test(a_follower_stages_the_exec_that_it_agrees_to),
		cmocka_unit_test(a_path_that_finds_no_room_is_not_a_bad_address),
	};

	task = park_self();
	return cmocka_run_group_tests(tests, NULL, NULL);
}
