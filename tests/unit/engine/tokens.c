/* A process that makes and deletes timers for years must not fill its table of tokens. */
#include <stdlib.h>

#include "engine/host.h"
#include "tests/unit/unit.h"

/* More than the table has places. */
#define TIMERS 600000

bool host_read(struct call *call, void *to, u64 from, size_t size)
{
	(void)call;
	memcpy(to, (void *)from, size);
	return true;
}

bool host_write(struct call *call, u64 to, const void *from, size_t size)
{
	return host_read(call, (void *)to, (u64)from, size);
}

/* Tokens need none of these. */
s64 host_execute(struct call *call, s64 number, const u64 registers[CALL_ARGS])
{
	(void)call, (void)number, (void)registers;
	abort();
}

s64 host_own_call(struct call *call, s64 number, const u64 registers[CALL_ARGS])
{
	return host_execute(call, number, registers);
}

void host_nudge(struct call *call)
{
	host_execute(call, 0, call->registers);
}

static void deleted_timers_make_room(void **state)
{
	static u8 private[WINDOW_PRIVATE_SIZE];
	const struct seat seat = { .window = (u64) private - WINDOW_PRIVATE };
	struct call call = { .seat = &seat };
	u64 word;

	(void)state;
	assert_true(token_save(&call, TOKEN_TIMER(0), 7));
	for (u64 id = 1; id < TIMERS; id++) {
		assert_true(token_save(&call, TOKEN_TIMER(id), id));
		token_retire_timer(&call, id);
		assert_true(token_find(&call, TOKEN_TIMER(id), &word) && word == id);
	}
	assert_false(token_find(&call, TOKEN_TIMER(1), &word));
	assert_true(token_find(&call, TOKEN_TIMER(0), &word) && word == 7);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(deleted_timers_make_room),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
