/* Mutexes that inherit priority, and robust ones whose owner is killed. */
#include <time.h>

#include "tests/programs/check.h"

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
