/* A variant can write anything in the ring that the clerk reads. */
#include "connector/pump/clerk.h"

#include <stdlib.h>
#include <string.h>

#include "proto/guide.h"
#include "proto/record.h"
#include "proto/table.h"
#include "proto/window.h"
#include "tests/unit/unit.h"

static struct ledger ledger;
static u8 ring[RING_SIZE];
static u64 head;

static void put(const void *bytes, size_t size)
{
	u64 first = smaller(size, RING_SIZE - head % RING_SIZE);

	memcpy(ring + head % RING_SIZE, bytes, first);
	memcpy(ring, (const u8 *)bytes + first, size - first);
	head += size;
}

static void put_read(const char *text)
{
	u32 length = (u32)strlen(text);
	struct guide_part part = { sizeof(struct record), GUIDE_DATA, length };
	struct guide_end end = { .parts = 1, .socket = true };
	struct record record = { .size = (u32)(sizeof(record) + length + sizeof(part) +
					       sizeof(end)),
				 .type = RECORD_CALL,
				 .flags = RECORD_GUIDED,
				 .row = ROW_read,
				 .result = length };

	put(&record, sizeof(record));
	put(text, length);
	put(&part, sizeof(part));
	put(&end, sizeof(end));
	head = ROUND_UP(head, RECORD_ALIGN);
}

static struct clerk *begin(u32 input_max)
{
	head = ledger.item_count = ledger.byte_count = 0;
	ledger.input_max = input_max;
	return clerk_start(&ledger, 1);
}

static void keeps_inputs_where_either_ring_wraps(void **state)
{
	static const char text[] = "a request whose size divides neither of the rings";
	struct clerk *clerk = begin(sizeof(text));
	char kept[sizeof(text)] = "";

	(void)state;
	while (ledger.byte_count < 2 * LEDGER_BYTES) {
		put_read(text);
		assert_true(clerk_read(clerk, ring, head));
		const struct ledger_item *item =
			&ledger.items[(ledger.item_count - 1) % LEDGER_ITEMS];

		assert_int_equal(item->kept, strlen(text));
		ring_copy(kept, ledger.bytes, LEDGER_BYTES, item->bytes_at, item->kept);
		assert_string_equal(kept, text);
	}
	clerk_stop(clerk);
}

static void gives_up_at_a_malformed_record(void **state)
{
	struct clerk *clerk = begin(0);

	(void)state;
	put(&(struct record){ .size = 0 }, sizeof(struct record));
	put_read("never seen");
	assert_false(clerk_read(clerk, ring, head));
	assert_int_equal(ledger.item_count, 0);
	clerk_stop(clerk);
}

static void survives_forged_records(void **state)
{
	static const u16 likely[] = { ROW_read, ROW_accept4, ROW_recvmmsg, ROW_close, ROW_clone };
	struct clerk *clerk = begin(64);
	unsigned seed = 1;

	(void)state;
	for (unsigned round = 0; round < 20000; round++) {
		u32 body = (u32)rand_r(&seed) % 200, any = (u32)rand_r(&seed);
		struct record record = {
			.size = (u32)sizeof(record) + body,
			.type = any % 2 ? RECORD_CALL : (u8)(any >> 8),
			.flags = (u8)rand_r(&seed),
			.row = any % 3 ? likely[any % COUNT_OF(likely)] : (u16)(any % ROW_COUNT),
			.task = any % 7 ? 0 : any % SLOT_COUNT,
			.annex_size = any % 11 ? 0 : any % (body + 1),
			.descriptor = any % 13 ? (s32)(any % 4) : (s32)(any << 1),
		};

		put(&record, sizeof(record));
		for (u64 i = 0; i < ROUND_UP(body, RECORD_ALIGN); i++)
			put(&(u8){ (u8)(rand_r(&seed) % (any % 4 ? 4 : 256)) }, 1);
		assert_true(clerk_read(clerk, ring, head));
	}
	assert_true(ledger.item_count > 1000);
	for (u64 i = 0; i < smaller(ledger.item_count, LEDGER_ITEMS); i++)
		assert_true(ledger.items[i].kept <= ledger.input_max);
	clerk_stop(clerk);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(keeps_inputs_where_either_ring_wraps),
		cmocka_unit_test(gives_up_at_a_malformed_record),
		cmocka_unit_test(survives_forged_records),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
