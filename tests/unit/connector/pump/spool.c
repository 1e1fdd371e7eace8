/* Tapes share the spool's blocks, and a transcript takes only receipts that can be true. */
#include <endian.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "tests/unit/unit.h"

#include "connector/pump/spool.h"
#include "connector/pump/transcript.h"

#define TAPES 3
#define STEP_MAX 40000

static u8 ring[RING_SIZE], bytes[STEP_MAX];

static u64 below(u64 limit)
{
	return (u64)random() % limit;
}

static void drain(struct tape *tape, u64 size)
{
	assert_true(tape_read(tape, tape->start, bytes, size));
	for (u64 i = 0; i < size; i += 97)
		assert_int_equal(bytes[i], ring[(tape->start + i) % RING_SIZE]);
	tape_trim(tape, tape->start + size);
}

static void far_more_than_the_limit_passes_through(void **state)
{
	struct tape tapes[TAPES] = { 0 };

	(void)state;
	srandom(1);
	for (size_t i = 0; i < sizeof(ring); i++)
		ring[i] = (u8)random();
	spool_open(memfd_create("spool", 0), MIB);
	for (unsigned step = 0; step < 2000; step++) {
		struct tape *tape = &tapes[below(TAPES)];
		u64 held = tape->end - tape->start, size = below(STEP_MAX);

		if (held > 200 * KIB || below(2))
			drain(tape, smaller(size, held));
		else
			assert_true(tape_append(tape, ring, tape->end, tape->end + size));
	}
	assert_true(tapes[0].end > RING_SIZE);
	for (unsigned i = 0; i < TAPES; i++)
		tape_trim(&tapes[i], UINT64_MAX);
	assert_true(tape_append(&tapes[0], ring, 0, MIB));
	assert_false(tape_append(&tapes[0], ring, MIB, MIB + 1));
	assert_string_equal(spool_fault(), "missed more than failure.spool holds");
	tape_trim(&tapes[0], UINT64_MAX);
	spool_close();
}

static void a_full_disk_is_a_fault(void **state)
{
	struct tape tape = { 0 };

	(void)state;
	spool_open(open("/dev/full", O_RDWR), MIB);
	assert_false(tape_append(&tape, ring, 0, 1));
	assert_string_equal(spool_fault(), "has a spool that failed: No space left on device");
	tape_trim(&tape, UINT64_MAX);
	spool_close();
}

static const char *give_receipt(struct transcript *transcript, u64 count, struct queue *outbox)
{
	u64 body = htole64(count);

	return transcript_take_receipt(
		transcript, &(struct frame){ FRAME_RECEIPT, 0, sizeof(body), (u8 *)&body }, outbox);
}

static void a_new_link_repeats_what_has_no_receipt(void **state)
{
	struct transcript transcript = { .keeps = true, .counts = true };
	struct queue outbox = { 0 };

	(void)state;
	queue_append(&outbox, "abcdef", 6);
	transcript_keep(&transcript, &outbox, 0);
	assert_null(give_receipt(&transcript, 2, &outbox));
	assert_non_null(give_receipt(&transcript, 1, &outbox));
	assert_non_null(give_receipt(&transcript, 7, &outbox));
	transcript_begin_link(&transcript, &outbox);
	queue_clear(&outbox);
	assert_null(give_receipt(&transcript, 4, &outbox));
	assert_int_equal(queue_size(&outbox), 2);
	assert_memory_equal(queue_front(&outbox), "ef", 2);
	queue_clear(&outbox);
	queue_clear(&transcript.sent);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(far_more_than_the_limit_passes_through),
		cmocka_unit_test(a_full_disk_is_a_fault),
		cmocka_unit_test(a_new_link_repeats_what_has_no_receipt),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
