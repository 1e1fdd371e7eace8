/* Processes that come to share memory other than by fork. Every value that they read reaches a
 * call. */
#include <sched.h>
#include <sys/shm.h>

#include "tests/programs/mapped/mapped.h"

#define WORKERS 3
#define ROUNDS 200

static volatile long *counter;
static void (*reach_counter)(void);
static int segment;

static void race(void)
{
	reach_counter();
	for (int i = 0; i < ROUNDS; i++) {
		long seen = __atomic_add_fetch(counter, 1, __ATOMIC_SEQ_CST);

		CONSUME(seen);
		sched_yield();
	}
}

static void run_workers(void (*reach)(void))
{
	pid_t workers[WORKERS];

	reach_counter = reach;
	for (int i = 0; i < WORKERS; i++)
		workers[i] = start_child(race);
	race();
	for (int i = 0; i < WORKERS; i++)
		expect_exit(workers[i], 0);
	CHECK(*counter == (WORKERS + 1) * ROUNDS);
}

static void map_data(void)
{
	counter = map(PAGE, MAP_SHARED, OK(open("data", O_RDWR)));
}

CASE(each_maps_the_file)
{
	make_data(PAGE);
	run_workers(map_data);
}

static void make_writable(void)
{
	OK(mprotect((void *)counter, PAGE, PROT_READ | PROT_WRITE));
}

CASE(writable_after_fork)
{
	counter = mmap(NULL, PAGE, PROT_READ, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	run_workers(make_writable);
}

CASE(file_writable_after_fork)
{
	counter = mmap(NULL, PAGE, PROT_NONE, MAP_SHARED, make_data(PAGE), 0);
	run_workers(make_writable);
}

static struct channel channel;

static void store_when_told(void)
{
	expect_text(channel.in, "go");
	nap(50);
	map_data();
	*counter = 1;
}

/* The child maps the file some time after its parent. */
static pid_t start_newcomer(void (*run)(void))
{
	make_data(PAGE);
	channel = make_pipe();
	pid_t child = start_child(run);

	map_data();
	put(channel.out, "go");
	return child;
}

/* The parent is alone when it blocks, and so has not given up the turn. */
CASE(joins_a_blocked_process)
{
	expect_exit(start_newcomer(store_when_told), 0);
	CHECK(*counter == 1);
}

CASE(joins_a_spinning_process)
{
	pid_t child = start_newcomer(store_when_told);

	while (!*counter)
		;
	expect_exit(child, 0);
}

static void *idle(void *unused)
{
	(void)unused;
	sleep_forever();
}

static void store_with_a_thread(void)
{
	start_thread(idle, NULL);
	store_when_told();
}

CASE(threads_cannot_join, .notice = "cannot take turns")
{
	expect_exit(start_newcomer(store_with_a_thread), 0);
}

static void write_counts(void)
{
	int fd = OK(open("data", O_WRONLY));

	expect_text(channel.in, "go");
	for (long i = 1; i <= ROUNDS; i++)
		OK(pwrite(fd, &i, sizeof(i), 0));
}

CASE(another_process_writes)
{
	make_data(PAGE);
	channel = make_pipe();
	pid_t child = start_child(write_counts);

	counter = mmap(NULL, PAGE, PROT_READ, MAP_SHARED, OK(open("data", O_RDONLY)), 0);
	put(channel.out, "go");
	for (long seen = 0; seen < ROUNDS; sched_yield()) {
		seen = *counter;
		CONSUME(seen);
	}
	expect_exit(child, 0);
}

static void store_oddly(void)
{
	expect_text(channel.in, "go");
	map_data();
	*counter = is_odd();
}

ODD_CASE(newcomer_differs, .kind = "data")
{
	expect_exit(start_newcomer(store_oddly), 0);
	take_effect();
}

static void attach(void)
{
	counter = shmat(segment, NULL, 0);
	CHECK(counter != MAP_FAILED);
}

static void make_segment(void)
{
	segment = shmget(IPC_PRIVATE, 2 * PAGE - 1, 0600);
	if (segment < 0)
		skip("this kernel has no System V shared memory");
}

CASE(each_attaches_the_segment)
{
	make_segment();
	run_workers(attach);
	OK(shmctl(segment, IPC_RMID, NULL));
}

CASE(segment_keeps_pointers)
{
	struct shmid_ds status;

	make_segment();
	attach();
	store_address((char *)counter + PAGE);
	OK(shmdt((void *)counter));
	FAILS(shmdt((void *)counter), EINVAL);
	FAILS(msync((void *)counter, PAGE, MS_ASYNC), ENOMEM);

	const char *memory = shmat(segment, (char *)counter + 1, SHM_RDONLY | SHM_RND);

	CHECK(memory == (char *)counter && holds_address(memory + PAGE));
	OK(shmctl(segment, IPC_STAT, &status));
	CHECK(status.shm_nattch == 1 && status.shm_segsz == 2 * PAGE - 1);
	CHECK(status.shm_cpid == getpid());
	OK(shmctl(segment, IPC_SET, &status));
	OK(shmctl(segment, IPC_RMID, NULL));
	OK(shmdt(memory));
	FAILS(shmat(segment, NULL, 0), EINVAL);
}
