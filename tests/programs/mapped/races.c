/* Workers that race in anonymous shared memory. Whatever they read there reaches a call. */
#include <sched.h>
#include <semaphore.h>

#include "tests/programs/mapped/crew.h"

#define WORDS 8
#define TEXT_SIZE 6000

int worker;

static struct arena {
	volatile uint64_t words[WORDS];
	uint64_t (*volatile mix)(uint64_t value);
	volatile double fraction;
	volatile int lock, ready;
	volatile long count;
	pthread_mutex_t mutex;
	sem_t semaphore;
	char text[TEXT_SIZE];
} * arena;

static uint64_t seed, seen;

void run_crew(void (*work)(void))
{
	pid_t children[WORKERS];

	for (worker = 1; worker <= WORKERS; worker++)
		children[worker - 1] = start_child(work);
	worker = 0;
	work();
	for (int i = 0; i < WORKERS; i++)
		expect_exit(children[i], 0);
}

void compute(long microseconds)
{
	for (volatile long left = microseconds * 1000; left; left--)
		;
}

static uint64_t draw(void)
{
	seed = seed * 6364136223846793005UL + 1442695040888963407UL;
	return seed >> 33;
}

static uint64_t rotate(uint64_t value)
{
	return value << 7 | value >> 57;
}

static uint64_t invert(uint64_t value)
{
	return ~value;
}

static void make_arena(void)
{
	arena = map(sizeof(*arena), MAP_SHARED, -1);
	arena->mix = rotate;
}

/* So that libc's are called, as well as what the compiler puts in their place. */
static void *(*volatile libc_copy)(void *, const void *, size_t) = memcpy;
static void *(*volatile libc_fill)(void *, int, size_t) = memset;

/* The private side lies on the stack, and so is aligned differently in each variant. */
static uint64_t race_in_text(void)
{
	char own[TEXT_SIZE];
	size_t size =
		draw() % 4 ? draw() % (draw() % 2 ? 300 : 12) : draw() % (TEXT_SIZE - 100) + 1;
	char *shared = arena->text + draw() % 64;
	uint64_t sum = 0;

	memset(own, (int)('a' + draw() % 3), size);
	own[size] = '\0';
	switch (draw() % 8) {
	case 0:
		memcpy(shared, own, size + 1);
		return 0;
	case 1:
		memset(shared, own[0], size);
		return 0;
	case 2:
		return strlen(shared);
	case 3:
		return (uint64_t)(strcmp(own, shared) > 0) + 2UL * !memcmp(own, shared, size);
	case 4:
		return libc_copy(shared, own, size + 1) == shared;
	case 5:
		return libc_fill(shared, own[0], size) == shared;
	default:
		if (size & 1)
			memcpy(own, shared, size);
		else
			libc_copy(own, shared, size);
		while (size--)
			sum = rotate(sum) + (uint8_t)own[size];
		return sum;
	}
}

static uint64_t race_once(void)
{
	volatile uint64_t *word = &arena->words[draw() % WORDS];

	switch (draw() % 10) {
	case 0:
		return *word;
	case 1:
		return *word = seen;
	case 2:
		return *word += 1;
	case 3:
		return __atomic_fetch_add(word, seen, __ATOMIC_SEQ_CST);
	case 4:
		return __atomic_exchange_n(word, seen, __ATOMIC_SEQ_CST);
	case 5:
		return __sync_val_compare_and_swap(word, *word, seen);
	case 6:
		return ++((volatile uint8_t *)word)[draw() % 8];
	case 7:
		arena->mix = seen & 1 ? rotate : invert;
		return arena->mix(seen);
	case 8:
		return (uint64_t)(arena->fraction = arena->fraction / 2 + (double)(seen % 1000));
	default:
		return race_in_text();
	}
}

static void race(void)
{
	seed = strtoul(getenv("RACE_SEED") ?: "1", NULL, 10) * 100 + (uint64_t)worker;
	__atomic_add_fetch(&arena->ready, 1, __ATOMIC_SEQ_CST);
	while (arena->ready <= WORKERS)
		nap(1);
	for (int round = 0; round < 100; round++) {
		for (uint64_t steps = draw() % 40; steps; steps--) {
			seen = rotate(seen) ^ race_once();
			compute((long)(draw() % 3));
		}
		CONSUME(seen);
		if (!(draw() % 4))
			sched_yield();
	}
}

/* From a copy, since a call that is given shared memory makes its process take turns. */
static void tell_text(void)
{
	char text[TEXT_SIZE];

	memcpy(text, arena->text, sizeof(text));
	CONSUME(text);
}

/* The test soak-workers-races runs this and the next for many seeds. */
CASE(seeded_races, STAY_PARALLEL)
{
	make_arena();
	run_crew(race);
	tell_text();
}

static void race_and_fall_back(void)
{
	race();
	if (worker == 1)
		OK(mprotect(arena, sizeof(*arena), PROT_READ | PROT_WRITE));
	race();
}

CASE(seeded_races_fall_back, FALL_BACK("how that memory is mapped"))
{
	make_arena();
	run_crew(race_and_fall_back);
	tell_text();
}

static void race_oddly(void)
{
	race();
	if (worker == 2)
		arena->count = is_odd();
}

/* The odd worker makes the same calls and the same touches. Another one passes the value on. */
ODD_CASE(one_worker_stores_oddly, .kind = "data")
{
	make_arena();
	run_crew(race_oddly);
	long count = arena->count;

	CONSUME(count);
	take_effect();
}

static void race_and_call_oddly(void)
{
	race();
	if (worker == 2)
		differ_in_path();
}

ODD_CASE(one_worker_calls_oddly, .kind = "argument")
{
	make_arena();
	pid_t child = (worker = 2, arena->ready = WORKERS, start_child(race_and_call_oddly));

	worker = 0;
	race();
	expect_exit(child, 0);
	take_effect();
}

#define LOCKED_ROUNDS 300

static void count_under(void (*lock)(void), void (*unlock)(void))
{
	for (int round = 0; round < LOCKED_ROUNDS; round++) {
		lock();
		long count = arena->count;

		if (!(round % 16))
			sched_yield();
		arena->count = count + 1;
		unlock();
		CONSUME(count);
	}
}

static void expect_all_counted(void (*work)(void))
{
	run_crew(work);
	CHECK(arena->count == (WORKERS + 1) * LOCKED_ROUNDS);
}

static void spin_lock(void)
{
	while (!__sync_bool_compare_and_swap(&arena->lock, 0, 1))
		nap(1);
}

static void spin_unlock(void)
{
	arena->lock = 0;
}

static void count_under_spin_lock(void)
{
	count_under(spin_lock, spin_unlock);
}

CASE(spin_lock, STAY_PARALLEL)
{
	make_arena();
	expect_all_counted(count_under_spin_lock);
}

static void lock_mutex(void)
{
	CHECK(!pthread_mutex_lock(&arena->mutex));
}

static void unlock_mutex(void)
{
	CHECK(!pthread_mutex_unlock(&arena->mutex));
}

static void count_under_mutex(void)
{
	count_under(lock_mutex, unlock_mutex);
}

static void make_mutex(int robustness)
{
	pthread_mutexattr_t attributes;

	make_arena();
	pthread_mutexattr_init(&attributes);
	pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
	pthread_mutexattr_setrobust(&attributes, robustness);
	pthread_mutex_init(&arena->mutex, &attributes);
}

CASE(shared_mutex, STAY_PARALLEL)
{
	make_mutex(PTHREAD_MUTEX_STALLED);
	expect_all_counted(count_under_mutex);
}

CASE(robust_mutex_falls_back, FALL_BACK("robust mutex"))
{
	make_mutex(PTHREAD_MUTEX_ROBUST);
	expect_exit(start_child(lock_mutex), 0);
	CHECK(pthread_mutex_trylock(&arena->mutex) == EOWNERDEAD);
}

static void wait_for_semaphore(void)
{
	OK(sem_wait(&arena->semaphore));
}

static void post_semaphore(void)
{
	OK(sem_post(&arena->semaphore));
}

static void count_under_semaphore(void)
{
	count_under(wait_for_semaphore, post_semaphore);
}

CASE(shared_semaphore, STAY_PARALLEL)
{
	make_arena();
	OK(sem_init(&arena->semaphore, true, 1));
	expect_all_counted(count_under_semaphore);
}
