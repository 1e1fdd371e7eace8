/* A result in a record is whatever the leader's variant chose to put there. */
#include <poll.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/syscall.h>

#include "tests/unit/unit.h"

#include "engine/arguments.h"
#include "tests/unit/monitor/parked.h"

static struct task *task;

static void a_write_takes_no_more_than_a_kernel_would(void **state)
{
	static struct iovec vectors[VECTORS_MAX];
	void *volatile room = malloc(TRANSFER_MAX);

	(void)state;
	if (!room) {
		print_message("this host will not lend the 2 GiB that one write can take\n");
		skip();
	}
	free(room);
	for (size_t i = 0; i < VECTORS_MAX; i++)
		vectors[i].iov_len = TRANSFER_MAX;
	trap(task, SYS_writev, (u64[CALL_ARGS]){ 0, (u64)vectors, VECTORS_MAX });
	task->call.result = INT64_MAX;
	assert_int_equal(data_taken(&task->call).size, 0);
	task_end_call(task);
}

static void events_end_with_their_record(void **state)
{
	static struct epoll_event events[100];
	struct reader empty = { 0 };

	(void)state;
	events[99].events = EPOLLIN;
	trap(task, SYS_epoll_pwait, (u64[CALL_ARGS]){ 0, (u64)events, UINT64_MAX });
	task->call.result = INT64_MAX;
	assert_false(result_replay(&task->call, &empty));
	assert_int_equal(events[99].events, EPOLLIN);
	task_end_call(task);
}

static void structures_end_with_their_record(void **state)
{
	static struct pollfd fds[2] = { [1].revents = POLLIN };
	struct reader empty = { 0 };

	(void)state;
	trap(task, SYS_ppoll, (u64[CALL_ARGS]){ (u64)fds, COUNT_OF(fds) });
	assert_false(result_replay(&task->call, &empty));
	assert_int_equal(fds[1].revents, POLLIN);
	task_end_call(task);
}

/* Otherwise the monitor would give the turn to the task that has it, without end. */
static void a_task_beyond_the_slots_ends_the_wait(void **state)
{
	static struct {
		union {
			struct control control;
			u8 pages[CONTROL_SIZE];
		};
		struct slot first;
	} shared = { .control.cursors.head = sizeof(struct record) };
	struct record front = { .type = RECORD_CALL, .task = SLOT_COUNT }, got;

	(void)state;
	task->call.seat = &task->seat;
	task->seat.control = &shared.control;
	task->seat.ring = (u8 *)&front;
	shared.control.turn = turn_of(&task->seat, 0);
	assert_true(stream_await(&task->call, &got));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_write_takes_no_more_than_a_kernel_would),
		cmocka_unit_test(events_end_with_their_record),
		cmocka_unit_test(structures_end_with_their_record),
		cmocka_unit_test(a_task_beyond_the_slots_ends_the_wait),
	};

	task = park_self();
	return cmocka_run_group_tests(tests, NULL, NULL);
}
