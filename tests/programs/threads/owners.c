/* Mutexes that inherit priority, and robust ones whose owner is killed. */
#include <time.h>

#include "tests/programs/check.h"

#define ROUNDS 50

static struct shared {
	pthread_mutex_t mutex;
	int count;
	bool done;
} * shared;

static struct channel locked;

static void make_mutex(int protocol, int robustness)
{
	pthread_mutexattr_t kind;

	shared = map(PAGE, MAP_SHARED | MAP_ANONYMOUS, -1);
	locked = make_pipe();
	CHECK(!pthread_mutexattr_init(&kind) && !pthread_mutexattr_setprotocol(&kind, protocol));
	CHECK(!pthread_mutexattr_setrobust(&kind, robustness));
	CHECK(!pthread_mutexattr_setpshared(&kind, PTHREAD_PROCESS_SHARED));
	CHECK(!pthread_mutex_init(&shared->mutex, &kind));
}

static void *count_up(void *unused)
{
	for (int i = 0; i < ROUNDS; i++) {
		CHECK(!pthread_mutex_lock(&shared->mutex));
		int seen = shared->count;

		CONSUME(seen);
		OK(sched_yield());
		shared->count = seen + 1;
		CHECK(!pthread_mutex_unlock(&shared->mutex));
	}
	return unused;
}

static void count_up_in_child(void)
{
	count_up(NULL);
}

CASE(inheriting_mutex)
{
	make_mutex(PTHREAD_PRIO_INHERIT, PTHREAD_MUTEX_ROBUST);
	pid_t child = start_child(count_up_in_child);
	pthread_t thread = start_thread(count_up, NULL);

	count_up(NULL);
	join_thread(thread);
	expect_exit(child, 0);
	CHECK(shared->count == 3 * ROUNDS);
}

static void *hog(void *unused)
{
	for (bool done = false; !done;) {
		CHECK(!pthread_mutex_lock(&shared->mutex));
		if (!shared->count++)
			put(locked.out, "locked");
		nap(1);
		done = shared->done;
		CHECK(!pthread_mutex_unlock(&shared->mutex));
	}
	return unused;
}

CASE(inheriting_lock_is_handed_over)
{
	make_mutex(PTHREAD_PRIO_INHERIT, PTHREAD_MUTEX_STALLED);
	pthread_t thread = start_thread(hog, NULL);

	expect_text(locked.in, "locked");
	CHECK(!pthread_mutex_lock(&shared->mutex));
	shared->done = true;
	CHECK(!pthread_mutex_unlock(&shared->mutex));
	join_thread(thread);
}

static void hold_until_killed(void)
{
	CHECK(!pthread_mutex_lock(&shared->mutex));
	put(locked.out, "locked");
	sleep_forever();
}

static void hold_until_alarm(void)
{
	ualarm(100000, 0);
	hold_until_killed();
}

static void recover(int result)
{
	CHECK(result == EOWNERDEAD && !pthread_mutex_consistent(&shared->mutex));
	CHECK(!pthread_mutex_unlock(&shared->mutex));
}

static pid_t start_owner(void (*hold)(void))
{
	pid_t child = start_child(hold);

	expect_text(locked.in, "locked");
	return child;
}

/* The survivor looks after the death, during it, and while it waits in the kernel. */
static void outlive_owners(void)
{
	pid_t child = start_owner(hold_until_killed);
	struct timespec deadline;
	int result;

	OK(clock_gettime(CLOCK_REALTIME, &deadline));
	CHECK(pthread_mutex_timedlock(&shared->mutex, &deadline) == ETIMEDOUT);
	OK(kill(child, SIGKILL));
	expect_death(child, SIGKILL);
	recover(pthread_mutex_lock(&shared->mutex));

	child = start_owner(hold_until_killed);
	OK(kill(child, SIGKILL));
	for (int tries = 0; (result = pthread_mutex_trylock(&shared->mutex)) == EBUSY; tries++)
		CONSUME(tries);
	recover(result);
	expect_death(child, SIGKILL);

	child = start_owner(hold_until_alarm);
	recover(pthread_mutex_lock(&shared->mutex));
	expect_death(child, SIGALRM);
}

CASE(robust_owner_killed)
{
	make_mutex(PTHREAD_PRIO_NONE, PTHREAD_MUTEX_ROBUST);
	for (int i = 0; i < 3; i++)
		outlive_owners();
}

CASE(inheriting_owner_killed)
{
	make_mutex(PTHREAD_PRIO_INHERIT, PTHREAD_MUTEX_ROBUST);
	outlive_owners();
}
