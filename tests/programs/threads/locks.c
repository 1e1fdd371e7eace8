/* Threads and processes that share memory, with and without locks. */
#include <sched.h>
#include <time.h>

#include "tests/programs/check.h"

#define WORKERS 4
#define ROUNDS 50

struct shared {
	pthread_mutex_t mutex;
	pthread_cond_t changed;
	pthread_barrier_t barrier;
	volatile int count;
	int order[WORKERS * ROUNDS];
};

static struct shared *shared;

static void share(int sharing, int robustness)
{
	pthread_mutexattr_t attributes;

	shared = map(sizeof(*shared), sharing == PTHREAD_PROCESS_SHARED ? MAP_SHARED : MAP_PRIVATE,
		     -1);
	CHECK(pthread_mutexattr_init(&attributes) == 0);
	CHECK(pthread_mutexattr_setpshared(&attributes, sharing) == 0);
	CHECK(pthread_mutexattr_setrobust(&attributes, robustness) == 0);
	CHECK(pthread_mutex_init(&shared->mutex, &attributes) == 0);
	CHECK(pthread_cond_init(&shared->changed, NULL) == 0);
	CHECK(pthread_barrier_init(&shared->barrier, NULL, WORKERS) == 0);
}

static void lock(void)
{
	CHECK(pthread_mutex_lock(&shared->mutex) == 0);
}

static void unlock(void)
{
	CHECK(pthread_mutex_unlock(&shared->mutex) == 0);
}

/* Returns the count, after writing out the order in which the workers raised it. */
static int run_workers(void *(*work)(void *))
{
	pthread_t threads[WORKERS];
	int numbers[WORKERS];

	share(PTHREAD_PROCESS_PRIVATE, PTHREAD_MUTEX_STALLED);
	for (int i = 0; i < WORKERS; i++) {
		numbers[i] = i;
		threads[i] = start_thread(work, &numbers[i]);
	}
	for (int i = 0; i < WORKERS; i++)
		join_thread(threads[i]);
	CONSUME(shared->order);
	return shared->count;
}

/* Yielding in the middle invites another worker to lose this update. */
static void increment(void)
{
	int count = shared->count;

	shared->order[count] = gettid();
	OK(sched_yield());
	shared->count = count + 1;
}

static void *increment_locked(void *unused)
{
	for (int round = 0; round < ROUNDS; round++) {
		lock();
		increment();
		unlock();
	}
	return unused;
}

CASE(mutex)
{
	CHECK(run_workers(increment_locked) == WORKERS * ROUNDS);
}

static void *increment_racing(void *unused)
{
	for (int round = 0; round < ROUNDS; round++)
		increment();
	return unused;
}

CASE(data_race)
{
	int count = run_workers(increment_racing);

	CHECK(count > 0 && count <= WORKERS * ROUNDS);
	CONSUME(count);
}

static void *increment_in_rotation(void *number)
{
	lock();
	for (int round = 0; round < ROUNDS; round++) {
		while (shared->count % WORKERS != *(int *)number)
			CHECK(pthread_cond_wait(&shared->changed, &shared->mutex) == 0);
		shared->count++;
		CHECK(pthread_cond_broadcast(&shared->changed) == 0);
	}
	unlock();
	return NULL;
}

CASE(condition)
{
	CHECK(run_workers(increment_in_rotation) == WORKERS * ROUNDS);
}

CASE(condition_timeout)
{
	struct timespec now;

	share(PTHREAD_PROCESS_PRIVATE, PTHREAD_MUTEX_STALLED);
	lock();
	OK(clock_gettime(CLOCK_REALTIME, &now));
	CHECK(pthread_cond_timedwait(&shared->changed, &shared->mutex, &now) == ETIMEDOUT);
}

static void *increment_at_barrier(void *unused)
{
	for (int round = 0; round < ROUNDS; round++)
		if (pthread_barrier_wait(&shared->barrier))
			increment();
	return unused;
}

CASE(barrier)
{
	CHECK(run_workers(increment_at_barrier) == ROUNDS);
}

static void recover_mutex(void)
{
	CHECK(pthread_mutex_lock(&shared->mutex) == EOWNERDEAD);
	CHECK(pthread_mutex_consistent(&shared->mutex) == 0);
	unlock();
	lock();
}

static void *lock_and_end(void *unused)
{
	lock();
	return unused;
}

CASE(robust_mutex)
{
	share(PTHREAD_PROCESS_PRIVATE, PTHREAD_MUTEX_ROBUST);
	join_thread(start_thread(lock_and_end, NULL));
	recover_mutex();
}

CASE(robust_mutex_of_process)
{
	share(PTHREAD_PROCESS_SHARED, PTHREAD_MUTEX_ROBUST);
	expect_exit(start_child(lock), 0);
	recover_mutex();
}

static void increment_in_child(void)
{
	increment_locked(NULL);
}

CASE(process_shared_mutex)
{
	share(PTHREAD_PROCESS_SHARED, PTHREAD_MUTEX_STALLED);
	pid_t child = start_child(increment_in_child);

	increment_locked(NULL);
	expect_exit(child, 0);
	CHECK(shared->count == 2 * ROUNDS);
	CONSUME(shared->order);
}

static void add_atomically(void)
{
	for (int round = 0; round < ROUNDS; round++) {
		__atomic_add_fetch(&shared->count, 1, __ATOMIC_SEQ_CST);
		OK(sched_yield());
	}
}

/* Statistics counters are what the setting is for: no call depends on the order of updates. */
CASE(shared_memory_free, .options = "--set replication.shared-memory=free")
{
	share(PTHREAD_PROCESS_SHARED, PTHREAD_MUTEX_STALLED);
	pid_t child = start_child(add_atomically);

	add_atomically();
	expect_exit(child, 0);
	CHECK(shared->count == 2 * ROUNDS);
}
