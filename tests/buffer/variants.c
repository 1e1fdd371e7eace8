/*
 * The communication buffer from end to end. Threads of a leader take turns to write records of
 * seeded sizes, and a follower's read them back. Only the code under test orders their accesses, so
 * ThreadSanitizer reports any that it leaves unordered. A lost wake-up shows as a hang.
 */
#include <linux/futex.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/order.h"
#include "monitor/flow/records.h"
#include "monitor/tasks/group.h"
#include "tests/buffer/connectors.h"
#include "tests/unit/unit.h"

#define SEEDS 3
#define TASKS 3
#define RECORDS 250
#define POOL_SIZE (8 * MIB)
/* Long enough for the leader's connector to go idle. */
#define PAUSE_US 20000

/* What one record is to be. Each variant draws the same. */
struct shape {
	u64 size, kept_size;
	const u8 *bytes;
	bool confirms;
};

struct actor {
	struct task task;
	pthread_t thread;
	unsigned shapes, pace;
	bool done;
};

static struct {
	struct process process;
	struct actor actors[TASKS];
	u64 records; /* Made, or checked. */
} variants[SIDES];

static u8 pool[POOL_SIZE];

/* What the seeds must have brought about. */
static u64 wrapped, fragmented, stalls, confirmations;

bool __wrap_host_wait(struct call *call, u32 *word, u32 seen)
{
	(void)call;
	syscall(SYS_futex, word, FUTEX_WAIT, seen, NULL);
	return true;
}

void __wrap_host_nudge(struct call *call)
{
	connectors_flush(task_of(call)->process->group->stream);
}

void __wrap_connector_flush(struct connector *connector, u32 stream)
{
	(void)connector;
	connectors_flush(stream);
}

void __wrap_connector_open(void)
{
}

void __wrap_watch_new_group(void)
{
}

void __wrap_connector_close(void)
{
}

static u64 draw(unsigned *seed, u64 limit)
{
	return (u64)rand_r(seed) % limit;
}

static u64 draw_size(unsigned *seed, u64 most)
{
	return draw(seed, most >> (draw(seed, 8) ? 8 + draw(seed, 12) : draw(seed, 4)));
}

static struct shape next_shape(struct actor *actor)
{
	struct shape shape = { .size = sizeof(struct record) };

	shape.size += draw_size(&actor->shapes, 2 * RING_SIZE);
	shape.kept_size = draw_size(&actor->shapes, KEPT_MAX);
	shape.bytes = pool + draw(&actor->shapes, POOL_SIZE / 2);
	shape.confirms = !draw(&actor->shapes, 32);
	if (!draw(&actor->pace, 128))
		usleep(PAUSE_US);
	return shape;
}

/* In place as ipmon does it, or in pieces as the monitor does. */
static void write_record(struct task *task, const struct shape *shape, s64 kept_position)
{
	u64 padded = ROUND_UP(shape->size, RECORD_ALIGN);
	bool in_place = padded <= RING_SIZE / 4;
	struct writer out = { .start = in_place ? stream_reserve(&task->call, padded)
						: must(malloc(padded)),
			      .room = padded };
	struct record header = { .size = (u32)shape->size,
				 .type = RECORD_CALL,
				 .task = task->seat.task,
				 .entry_size = (u32)variants[LEADER].records++,
				 .result = kept_position };

	wrapped += in_place && task->seat.control->cursors.head % RING_SIZE + padded > RING_SIZE;
	fragmented += padded > RING_SIZE;
	put_bytes(&out, &header, sizeof(header));
	put_bytes(&out, shape->bytes, padded - sizeof(header));
	if (in_place) {
		stream_commit(&task->call, padded);
	} else {
		record_send(task, &out);
		free(out.start);
	}
}

static void *lead(void *argument)
{
	struct actor *actor = argument;
	struct call *call = &actor->task.call;
	struct cursors *cursors = &call->seat->control->cursors;

	for (unsigned i = 0; i < RECORDS; i++) {
		struct shape shape = next_shape(actor);

		turn_take(call);
		memcpy(kept_reserve(call, shape.kept_size), shape.bytes, shape.kept_size);
		s64 position = (s64)cursors->kept_head;

		kept_commit(call, shape.kept_size);
		write_record(&actor->task, &shape, position);
		if (shape.confirms && i + 1 < RECORDS) {
			stream_prompt(call);
			for (u64 tail; (tail = load_acquire(&cursors->tail)) != cursors->head;)
				stream_await_cursor(call, &cursors->tail, tail);
			assert_int_equal(variants[FOLLOWER].records, variants[LEADER].records);
		}
		turn_release(call);
	}
	return NULL;
}

static void check_record(struct task *task, const struct shape *shape)
{
	struct received record;

	assert_true(record_receive(task, &record));
	assert_int_equal(record.header.size, shape->size);
	assert_int_equal(record.header.entry_size, variants[FOLLOWER].records++);
	assert_false(memcmp(record.body.at, shape->bytes, record.body.left));

	/* Until they are released, a report or a cache miss could still ask for these. */
	struct data kept = { .size = shape->kept_size, .kept_position = record.header.result };

	assert_false(memcmp(variants[LEADER].process.group->buffer + kept.kept_position % KEPT_SIZE,
			    shape->bytes, kept.size));
	data_release(&task->call, &kept);
	task_end_call(task);
}

static void *follow(void *argument)
{
	struct actor *actor = argument;

	for (unsigned i = 0; i < RECORDS; i++) {
		struct shape shape = next_shape(actor);

		check_record(&actor->task, &shape);
	}
	actor->done = true;
	for (u32 i = 0; i < TASKS; i++) {
		if (!variants[FOLLOWER].actors[i].done) {
			turn_give(&actor->task.call, i);
			break;
		}
	}
	return NULL;
}

static struct group *seat_variant(unsigned side, unsigned seed)
{
	struct error error;
	struct group *group = must(group_create(side, &error));

	variants[side].records = 0;
	for (u32 i = 0; i < TASKS; i++) {
		struct actor *actor = &variants[side].actors[i];

		*actor = (struct actor){ .task.process = &variants[side].process,
					 .task.call.seat = &actor->task.seat,
					 .shapes = seed * TASKS + i,
					 .pace = (seed * TASKS + i) * SIDES + side };
		group_join(group, &actor->task, i);
	}
	return group;
}

static void run_seed(unsigned seed)
{
	struct group *groups[SIDES] = { seat_variant(LEADER, seed), seat_variant(FOLLOWER, seed) };
	struct control *control = groups[LEADER]->control;

	control->turn = 0;
	connectors_start(
		(struct cursors *[]){ &control->cursors, &groups[FOLLOWER]->control->cursors },
		(u8 *[]){ groups[LEADER]->tasks[0]->seat.ring,
			  groups[FOLLOWER]->tasks[0]->seat.ring },
		seed);
	for (unsigned i = 0; i < SIDES * TASKS; i++) {
		struct actor *actor = &variants[i % SIDES].actors[i / SIDES];

		assert_false(
			pthread_create(&actor->thread, NULL, i % SIDES ? follow : lead, actor));
	}
	for (unsigned i = 0; i < SIDES * TASKS; i++)
		pthread_join(variants[i % SIDES].actors[i / SIDES].thread, NULL);
	connectors_stop();
	assert_int_equal(variants[FOLLOWER].records, TASKS * RECORDS);
	assert_true(control->cursors.kept_head > KEPT_SIZE);
	stalls += control->stalls;
	confirmations += control->confirmations;
	group_destroy(groups[LEADER]);
	group_destroy(groups[FOLLOWER]);
}

static void every_record_arrives_whole_and_in_order(void **state)
{
	unsigned seed = 0;

	(void)state;
	for (size_t i = 0; i < POOL_SIZE; i += sizeof(int))
		memcpy(pool + i, &(int){ rand_r(&seed) }, sizeof(int));
	for (seed = 1; seed <= SEEDS; seed++)
		run_seed(seed);
	assert_true(wrapped && fragmented && stalls && confirmations);
}

static void ignore_group(const struct group *group)
{
	(void)group;
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_record_arrives_whole_and_in_order),
	};

	tasks_start(&(struct tasks_setup){ .role = &groups_as_leader, .group_ends = ignore_group });
	/* A failure in another thread cannot jump back to cmocka's. */
	setenv("CMOCKA_TEST_ABORT", "1", true);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
