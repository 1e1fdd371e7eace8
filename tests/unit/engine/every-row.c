/* Properties of every row of the call table, on seeded calls and against the model of model.h. */
#include "tests/unit/unit.h"

#include "engine/host.h"
#include "tests/unit/engine/model.h"

#define SEEDS 24
#define RECORD_ROOM (4 * KIB)
#define RESIDUE 0xa5
#define OTHER_RESIDUE 0x5b

struct bytes {
	size_t size;
	u8 at[RECORD_ROOM];
};

static struct call call;

static bool in_memory(u64 at, size_t size)
{
	return size <= MEMORY_SIZE && at - (u64)memory <= MEMORY_SIZE - size;
}

bool host_read(struct call *unused, void *to, u64 from, size_t size)
{
	(void)unused;
	return in_memory(from, size) ? memcpy(to, (void *)from, size) != NULL : !size;
}

bool host_write(struct call *unused, u64 to, const void *from, size_t size)
{
	(void)unused;
	return in_memory(to, size) ? memcpy((void *)to, from, size) != NULL : !size;
}

u8 *host_scratch(struct call *unused, size_t size)
{
	static u8 scratch[MEMORY_SIZE];

	(void)unused, (void)size;
	return scratch;
}

/* Encoding and replaying need none of these. */
s64 host_execute(struct call *unused, s64 number, const u64 registers[CALL_ARGS])
{
	(void)unused, (void)number, (void)registers;
	abort();
}

s64 host_own_call(struct call *unused, s64 number, const u64 registers[CALL_ARGS])
{
	return host_execute(unused, number, registers);
}

void host_nudge(struct call *unused)
{
	host_execute(unused, 0, NULL);
}

u8 *kept_reserve(struct call *unused, u64 size)
{
	return (u8 *)host_execute(unused, (s64)size, NULL);
}

void kept_commit(struct call *unused, u64 size)
{
	kept_reserve(unused, size);
}

void host_digest(u8 digest[DIGEST_SIZE], const void *bytes, size_t size, u64 secret)
{
	(void)digest, (void)bytes, (void)size, (void)secret;
	abort();
}

static bool is_compared(const struct row *row)
{
	return (row->executor == BY_LEADER || row->executor == BY_ALL) &&
	       !(row->flags & ROW_PSEUDO);
}

/* All that a follower compares of a lockstep call: the entry, and the program's output. */
static void encode(unsigned row, struct bytes *compared)
{
	static struct slot slot;
	static const struct plan plan;
	static const struct seat seat = { .plan = &plan, .slot = &slot };
	static u8 entry[POINTEE_SIZE_MAX + RECORD_ROOM];
	struct writer out = { .start = compared->at, .room = RECORD_ROOM };

	call = (struct call){ .seat = &seat, .row = &rows[row], .decoded.row = (u16)row };
	memcpy(call.decoded.args, model.args, sizeof(model.args));
	assert_true(entry_encode(&call, entry, sizeof(entry)));
	put_bytes(&out, entry, smaller(call.entry.size, RECORD_ROOM / 2));
	if (data_is_compared(&call)) {
		struct data data = data_offered(&call);

		put_bytes(&out, data.bytes, smaller(data.size, RECORD_ROOM / 2));
	}
	compared->size = out.size;
}

static bool are_equal(const struct bytes *a, const struct bytes *b)
{
	return a->size == b->size && !memcmp(a->at, b->at, a->size);
}

static bool encodes_as(unsigned row, const struct bytes *expected)
{
	struct bytes compared;

	encode(row, &compared);
	return are_equal(&compared, expected);
}

static void for_each_call(void (*check)(unsigned row))
{
	for (unsigned row = 0; row < ROW_COUNT; row++) {
		for (unsigned seed = 0; seed < SEEDS && is_compared(&rows[row]); seed++) {
			model_draw(&rows[row], row * SEEDS + seed);
			model_load(RESIDUE);
			check(row);
		}
	}
}

static void change_each_byte(unsigned row)
{
	/* Not 4, which in a signal's flags is SA_RESTORER. */
	static const u8 bits[] = { 1, 2, 8, 16, 32, 64, 128 };
	struct bytes original;

	encode(row, &original);
	for (size_t i = 0; i < model.used; i++) {
		u8 bit = bits[draw(COUNT_OF(bits) - 1)];

		if (!(model.use[i] & USE_READ))
			continue;
		memory[i] ^= bit;
		if (encodes_as(row, &original))
			fail_msg("%s: the byte at %zu is read and not compared", rows[row].name, i);
		memory[i] ^= bit;
	}
}

static void every_byte_that_is_read_is_compared(void **state)
{
	(void)state;
	for_each_call(change_each_byte);
}

/* The layouts of control messages and of shorter values belong to no row. */
static void every_field_has_been_tried(void **state)
{
	(void)state;
	for (const struct row *row = rows; row < rows + ROW_COUNT; row++) {
		for (const struct arg *arg = row->args; arg < row->args + CALL_ARGS; arg++) {
			const struct layout *layout = &layouts[arg->layout];

			if (!is_compared(row) || arg->kind == ARG_STRUCT_OUT ||
			    arg->kind == ARG_STRUCT_LEFT || arg->kind == ARG_EPOLL_EVENTS)
				continue;
			FOR_EACH_FIELD (field, layout)
				if (field->flags & FIELD_IN &&
				    !field_was_read[arg->layout][field - layout->fields])
					fail_msg("%s never used its field at %u", row->name,
						 field->offset);
		}
	}
}

/* A pointer becomes NULL, and a scalar goes down by one. */
static void change_each_register(unsigned row)
{
	struct bytes original;

	encode(row, &original);
	for (unsigned i = 0; i < CALL_ARGS; i++) {
		u8 kind = rows[row].args[i].kind;
		u64 value = model.args[i];

		model.args[i] = kind >= ARG_FIRST_POINTER ? 0 : value - 1;
		if (encodes_as(row, &original) != (kind == ARG_NONE))
			fail_msg("%s: argument %u is compared wrongly", rows[row].name, i);
		model.args[i] = value;
	}
}

static void every_argument_is_compared(void **state)
{
	(void)state;
	for_each_call(change_each_register);
}

static void change_residue(unsigned row)
{
	struct bytes original;

	encode(row, &original);
	model_load(OTHER_RESIDUE);
	if (!encodes_as(row, &original))
		fail_msg("%s compares a byte that is not read", rows[row].name);
}

static void no_other_byte_is_compared(void **state)
{
	(void)state;
	for_each_call(change_residue);
}

/* The kernel must be given the same nothing that the entry holds. */
static void spoil_each_pointer(unsigned row)
{
	for (unsigned i = 0; i < CALL_ARGS; i++) {
		u8 kind = rows[row].args[i].kind;
		u64 value = model.args[i];
		struct bytes compared;

		if (kind < ARG_FIRST_POINTER || kind == ARG_DATA_IN ||
		    (kind > ARG_MMSG_IN && kind != ARG_STRUCT_IN) ||
		    rows[row].args[i].ref == REF_CAP_VERSION)
			continue;
		model.args[i] = (u64)memory - 1;
		encode(row, &compared);
		if (argument(&call, i) != BAD_ADDRESS)
			fail_msg("%s runs on argument %u uncompared", rows[row].name, i);
		model.args[i] = value;
	}
}

static void an_input_that_is_not_compared_is_not_used(void **state)
{
	(void)state;
	for_each_call(spoil_each_pointer);
}

static void lead(unsigned row, u8 residue, struct bytes *record)
{
	struct writer out = { .start = record->at, .room = RECORD_ROOM };

	model_load(residue);
	encode(row, record);
	model_execute();
	call.result = model.result;
	result_put(&call, &out);
	assert_false(out.failed);
	record->size = out.size;
}

static bool something_arrived[ROW_COUNT];

static void replicate(unsigned row)
{
	static u8 own[MEMORY_SIZE];
	struct bytes record, other;

	lead(row, RESIDUE, &record);
	lead(row, OTHER_RESIDUE, &other);
	if (!are_equal(&record, &other))
		fail_msg("%s records a byte that the kernel did not write", rows[row].name);
	model_load(OTHER_RESIDUE);
	encode(row, &other);
	memcpy(own, memory, model.used + GAP);
	call.result = model.result;
	assert_true(result_replay(&call, &(struct reader){ .at = record.at, .left = record.size }));
	for (size_t i = 0; i < model.used + GAP; i++) {
		if (memory[i] == own[i])
			continue;
		if (!(model.use[i] & USE_WRITTEN) || memory[i] != model.after[i])
			fail_msg("%s changes a follower's byte at %zu", rows[row].name, i);
		something_arrived[row] = true;
	}
}

static void only_what_is_written_is_replicated(void **state)
{
	(void)state;
	for_each_call(replicate);
	for (unsigned row = 0; row < ROW_COUNT; row++)
		for (const struct arg *arg = rows[row].args; arg < rows[row].args + CALL_ARGS;
		     arg++)
			if (rows[row].executor == BY_LEADER && arg->kind >= ARG_MMSG_IN &&
			    arg->kind != ARG_STRUCT_IN && !something_arrived[row])
				fail_msg("%s never replicated anything", rows[row].name);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_byte_that_is_read_is_compared),
		cmocka_unit_test(every_field_has_been_tried),
		cmocka_unit_test(every_argument_is_compared),
		cmocka_unit_test(no_other_byte_is_compared),
		cmocka_unit_test(an_input_that_is_not_compared_is_not_used),
		cmocka_unit_test(only_what_is_written_is_replicated),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
