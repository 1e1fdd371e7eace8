/* Tasks that would keep the turn for ever. Whatever they count must come out equal everywhere. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>

#include "tests/programs/turns/stopping.h"

static uint64_t call_stat(void)
{
	struct stat status;
	uint64_t count = 0;

	for (; !stop; count++)
		OK(stat("/", &status));
	return count;
}

CASE(loop_of_stat)
{
	until_stopped(call_stat);
}

static uint64_t call_in_lockstep(void)
{
	uint64_t count = 0;

	for (; !stop; count++)
		OK(chdir("."));
	return count;
}

CASE(loop_of_lockstep_calls)
{
	until_stopped(call_in_lockstep);
}

static uint64_t map_and_unmap(void)
{
	uint64_t count = 0;

	for (; !stop; count++)
		OK(munmap(map(PAGE, MAP_PRIVATE, -1), PAGE));
	return count;
}

CASE(loop_of_private_calls, .needs = needs_landmarks)
{
	until_stopped(map_and_unmap);
}

static uint64_t count_in_register(void)
{
	uint64_t count = 0;

	while (!stop)
		count++;
	return count;
}

CASE(count_in_register, .needs = needs_landmarks)
{
	until_stopped(count_in_register);
}

static void add_one(uint64_t **place)
{
	++**place;
}

/* So that the compiler cannot keep the count in a register. */
static void (*volatile add)(uint64_t **place) = add_one;

/* At most places in this loop, no register leads to the count. */
static uint64_t count_on_heap(void)
{
	static uint64_t **place;

	place = malloc(sizeof(*place));
	*place = calloc(1, MEBIBYTES(1));
	while (!stop)
		add(place);
	return **place;
}

CASE(count_on_heap, .needs = needs_landmarks)
{
	until_stopped(count_on_heap);
}

static volatile uint64_t rounds;

static uint64_t count_nested(unsigned length)
{
	for (; !stop; rounds++)
		for (volatile unsigned i = 0; i < length; i++)
			;
	return rounds;
}

static uint64_t count_short_rounds(void)
{
	return count_nested(1000);
}

CASE(count_nested, .needs = needs_landmarks)
{
	until_stopped(count_short_rounds);
}

static uint64_t count_long_rounds(void)
{
	return count_nested(100 * 1000 * 1000);
}

CASE(count_nested_slowly, .needs = needs_landmarks)
{
	until_stopped(count_long_rounds);
}

static unsigned steps_in_70_ms;

/* Too long for the leader to see a second one, and short enough for a busy host to cause drift. */
static uint64_t count_rounds_of_70_ms(void)
{
	return count_nested(steps_in_70_ms);
}

/* A head start is what a variant has after a busy host has let it run while the other waited. */
CASE(count_nested_with_follower_ahead, .needs = needs_landmarks)
{
	unsigned steps = 20 * 1000 * 1000;
	clock_t start = clock();

	for (volatile unsigned i = 0; i < steps; i++)
		;
	steps_in_70_ms = (unsigned)(0.07 * CLOCKS_PER_SEC / (double)(clock() - start) * steps);
	rounds = is_leader() ? 0 : 8;
	until_stopped(count_rounds_of_70_ms);
}

static uint64_t count_in_floating_point(void)
{
	double sum = 0;

	while (!stop)
		sum += 0.25;
	return (uint64_t)(sum * 4);
}

CASE(count_in_floating_point, .needs = needs_landmarks)
{
	until_stopped(count_in_floating_point);
}

static uint64_t count_in_long_double(void)
{
	long double sum = 0;

	while (!stop)
		sum += 1;
	return (uint64_t)sum;
}

CASE(count_in_long_double, .needs = needs_landmarks)
{
	until_stopped(count_in_long_double);
}

static uint64_t hash(void)
{
	uint64_t state = 1;

	while (!stop)
		state = (state ^ state >> 29) * 0xbf58476d1ce4e5b9 + 1;
	return state;
}

CASE(hash_until_stopped, .needs = needs_landmarks)
{
	until_stopped(hash);
}

/* The one value that changes is a fraction, which must not be taken for a count. */
static uint64_t wander(void)
{
	double at = 0.3;

	while (!stop)
		at = 3.9 * at * (1 - at);
	return (uint64_t)(at * 1e15);
}

CASE(fraction_that_wanders, .needs = needs_landmarks)
{
	until_stopped(wander);
}

/* Nothing changes but an address. */
static uint64_t walk_ring(void)
{
	struct node {
		struct node *next;
	} *nodes = calloc(10007, sizeof(*nodes)), *at = nodes;

	for (size_t i = 0; i < 10007; i++)
		nodes[i].next = &nodes[(i + 1) % 10007];
	while (!stop)
		at = at->next;
	return (uint64_t)(at - nodes);
}

CASE(walk_ring, .needs = needs_landmarks)
{
	until_stopped(walk_ring);
}

/* As redis's threads wait for work. */
static uint64_t poll_in_rounds(void)
{
	static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

	for (;;) {
		for (uint64_t i = 0; i < 1000000; i++)
			if (stop)
				return i;
		pthread_mutex_lock(&mutex);
		pthread_mutex_unlock(&mutex);
	}
}

CASE(poll_in_rounds, .needs = needs_landmarks)
{
	until_stopped(poll_in_rounds);
}

/* Nothing that changes in this loop is the same in two variants. */
static uint64_t hash_address(void)
{
	uint64_t state = (uintptr_t)&state;

	while (!stop)
		state = (state ^ state >> 29) * 0xbf58476d1ce4e5b9 + 1;
	return !state;
}

CASE(no_landmark_ends_the_run, .needs = needs_landmarks, .monitored_only = true, .status = 87,
     .options = "--set failure.timeout=1s",
     .notice = "thread [0-9]+ of .*turns, in [a-z_]+ at .*no point was found")
{
	until_stopped(hash_address);
}

static uint64_t count_oddly(void)
{
	return count_in_register() + variant_number();
}

/* A landmark moves no value from one variant to another. */
CASE(difference_is_still_caught, .needs = needs_landmarks, .monitored_only = true, .kind = "data")
{
	until_stopped(count_oddly);
	take_effect();
}

static void set_stop(int signal)
{
	(void)signal;
	stop = true;
}

CASE(count_until_timer, .needs = needs_landmarks)
{
	handle(SIGALRM, set_stop, 0);
	alarm_once(50 * 1000);
	uint64_t count = count_in_register();

	CONSUME(count);
}

static void *count_with_signals_blocked(void *result)
{
	sigset_t all, after;

	sigfillset(&all);
	CHECK(!pthread_sigmask(SIG_SETMASK, &all, NULL));
	*(uint64_t *)result = count_in_register();
	CHECK(!pthread_sigmask(SIG_SETMASK, NULL, &after) && sigismember(&after, SIGTRAP));
	return NULL;
}

/* The trap raises SIGTRAP, and the kernel resets the handler of a fault that is blocked. */
CASE(preemption_leaves_signals_alone, .needs = needs_landmarks)
{
	uint64_t count;

	handle(SIGTRAP, count_signal, 0);
	pthread_t thread = start_thread(count_with_signals_blocked, &count);

	nap(20);
	stop = true;
	join_thread(thread);
	CONSUME(count);
	CHECK(!signals_counted && !raise(SIGTRAP) && signals_counted == 1);
}

#define HANDOVERS 400

static volatile unsigned baton;

static void *relay(void *first)
{
	uint64_t count = 0;

	for (unsigned mine = first ? 0 : 1; mine < HANDOVERS; mine += 2, baton++)
		while (baton != mine)
			count++;
	CONSUME(count);
	return NULL;
}

CASE(count_in_turns, .needs = needs_landmarks, .counters = ".calls.lockstep < 400")
{
	pthread_t thread = start_thread(relay, NULL);

	relay(&thread);
	join_thread(thread);
}

static void *poll_for_baton(void *first)
{
	for (unsigned mine = first ? 0 : 1; mine < HANDOVERS; mine += 2, baton++)
		while (baton != mine)
			for (volatile unsigned i = 0; i < 100000 && baton != mine; i++)
				;
	return NULL;
}

/* Without a tether, each handover would take a search and its round trips. */
CASE(poll_in_turns, .needs = needs_landmarks, .counters = ".calls.lockstep < 400")
{
	pthread_t thread = start_thread(poll_for_baton, NULL);

	poll_for_baton(&thread);
	join_thread(thread);
}
