/* When processes that share anonymous memory run at once, and when they fall back to turns. */
#include <sched.h>
#include <setjmp.h>
#include <sys/times.h>
#include <sys/uio.h>

#include "tests/programs/mapped/crew.h"

static volatile long *shared;
static struct channel channel;

static void make_shared(void)
{
	shared = map(2 * PAGE, MAP_SHARED, -1);
	channel = make_pipe();
}

static void count_and_tell(void)
{
	for (int i = 0; i < 100; i++) {
		long count = __atomic_add_fetch(shared, 1, __ATOMIC_SEQ_CST);

		CONSUME(count);
		sched_yield();
	}
}

static void compute_for_ever(void)
{
	put(channel.out, "go");
	memcpy((char *)shared + 64, make_pattern(PAGE), PAGE);
	shared[1] = 1;
	for (;;)
		compute(1000);
}

CASE(computing_holds_nobody_up, STAY_PARALLEL)
{
	make_shared();
	pid_t child = start_child(compute_for_ever);

	expect_text(channel.in, "go");
	while (!shared[1])
		nap(1);
	run_crew(count_and_tell);
	OK(kill(child, SIGKILL));
	expect_death(child, SIGKILL);
}

static void count_for_ever(void)
{
	put(channel.out, "go");
	for (;;) {
		__atomic_add_fetch(shared, 1, __ATOMIC_SEQ_CST);
		for (volatile int i = 0; i < 300; i++)
			;
	}
}

CASE(killed_while_touching, STAY_PARALLEL)
{
	make_shared();

	for (int i = 0; i < 40; i++) {
		pid_t child = start_child(count_for_ever);

		expect_text(channel.in, "go");
		nap(1);
		OK(kill(child, SIGKILL));
		expect_death(child, SIGKILL);
		long count = *shared;

		/* If they took turns, no follower could stop where the leader's child did. */
		if (find_mapping("dmvx-order"))
			CONSUME(count);
	}
}

/* Nearly all of its time goes in touches. */
static void fill_for_ever(void)
{
	void *(*volatile fill)(void *, int, size_t) = memset;

	for (;;) {
		fill((char *)shared + PAGE, 1, MEBIBYTES(1));
		if (!shared[0]++)
			put(channel.out, "go");
	}
}

CASE(stopped_while_touching, STAY_PARALLEL)
{
	int status;

	channel = make_pipe();
	shared = map(PAGE + MEBIBYTES(1), MAP_SHARED, -1);
	pid_t child = start_child(fill_for_ever);

	expect_text(channel.in, "go");
	for (int i = 0; i < 10 && find_mapping("dmvx-order"); i++) {
		OK(kill(child, SIGSTOP));
		CHECK(waitpid(child, &status, WUNTRACED) == child && WIFSTOPPED(status));
		long count = shared[0];

		nap(2);
		CHECK(shared[0] == count);
		OK(kill(child, SIGCONT));
		nap(2);
	}
	OK(kill(child, SIGKILL));
	expect_death(child, SIGKILL);
}

static void count_densely(void)
{
	for (int round = 0; round < 100; round++) {
		long count = 0;

		for (int i = 0; i < 20000; i++)
			count = __atomic_add_fetch(shared, 1, __ATOMIC_SEQ_CST);
		CONSUME(count);
	}
}

CASE(dense_sharing_falls_back, FALL_BACK("densely"), .notice = "take turns")
{
	make_shared();
	run_crew(count_densely);
	CHECK(*shared == (WORKERS + 1) * 2000000L);
}

static void read_into_shared(void)
{
	count_and_tell();
	if (worker == 1)
		CHECK(read(channel.in, (char *)shared + PAGE, 4) == 4);
	count_and_tell();
}

CASE(call_buffer_falls_back, FALL_BACK("system call"))
{
	make_shared();
	put(channel.out, "text");
	run_crew(read_into_shared);
	CHECK(!strcmp((char *)shared + PAGE, "text"));
}

/* The site has long been patched by then, so it is ipmon that must find the vector. */
static void scatter_into_shared(void)
{
	char own[4];

	for (int i = 0; i < 10; i++) {
		struct iovec vectors[] = { { own, 2 },
					   { i < 9 ? own + 2 : (char *)shared + PAGE, 2 } };

		put(channel.out, "text");
		CHECK(readv(channel.in, vectors, 2) == 4);
	}
}

CASE(vector_falls_back, FALL_BACK("system call"))
{
	make_shared();
	expect_exit(start_child(scatter_into_shared), 0);
	CHECK(!strcmp((char *)shared + PAGE, "xt"));
}

/* As Apache's workers do with their scoreboard. */
static void read_clocks_into_shared(void)
{
	for (int i = 0; i < 50; i++) {
		OK(syscall(SYS_clock_gettime, CLOCK_MONOTONIC, shared));
		OK(times((struct tms *)(shared + 2)));
		long seen[] = { shared[1], shared[2], shared[3] };

		CONSUME(seen);
	}
}

CASE(clock_read_is_a_touch, STAY_PARALLEL)
{
	make_shared();
	run_crew(read_clocks_into_shared);
}

CASE(clock_read_in_lockstep_is_a_touch, .options = "--set monitor.level=none", STAY_PARALLEL)
{
	make_shared();
	run_crew(read_clocks_into_shared);
}

static void *count_in_thread(void *unused)
{
	count_and_tell();
	return unused;
}

static void count_with_thread(void)
{
	count_and_tell();
	if (worker == 2)
		join_thread(start_thread(count_in_thread, NULL));
	count_and_tell();
}

CASE(thread_falls_back, FALL_BACK("thread"))
{
	make_shared();
	run_crew(count_with_thread);
}

static void protect_and_count(void)
{
	OK(mprotect((void *)shared, PAGE, PROT_READ | PROT_WRITE));
	count_and_tell();
}

/* The group that took turns first has ended by the time that the parent falls back. */
CASE(falls_back_after_the_others_have_gone, FALL_BACK("how that memory is mapped"))
{
	make_shared();
	expect_exit(start_child(protect_and_count), 0);
	count_and_tell();
	CHECK(*shared == 200);
}

/* As a server does when it reloads. */
CASE(memory_is_replaced_between_forks, STAY_PARALLEL)
{
	for (int i = 0; i < 4; i++) {
		void *old = (void *)shared;

		make_shared();
		if (old)
			OK(munmap(old, 2 * PAGE));
		run_crew(count_and_tell);
		CHECK(*shared == (WORKERS + 1) * 100L);
	}
	OK(munmap((void *)shared, 2 * PAGE));
	CHECK(mmap((void *)shared, PAGE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1,
		   0) == shared);
	CHECK(*shared == 0);
}

static void touch_as_often_as_the_variant_likes(void)
{
	for (uintptr_t i = 0; i < (is_leader() ? 2 + 2UL * (uintptr_t)worker : 3); i++)
		shared[1 + worker] = 1;
	/* Two round trips, so that the leader has heard of it. */
	OK(close(OK(open("data", O_WRONLY | O_CREAT, 0600))));
	OK(close(OK(open("data", O_WRONLY))));
}

static void touch_unevenly(int as_worker)
{
	make_shared();
	worker = as_worker;
	expect_exit(start_child(touch_as_often_as_the_variant_likes), 0);
	run_crew(count_and_tell);
}

CASE(follower_touches_more, FALL_BACK("differs between"))
{
	touch_unevenly(0);
}

CASE(follower_touches_less, FALL_BACK("differs between"))
{
	touch_unevenly(1);
}

static sigjmp_buf escape;
static void *fault_address;

static void note_fault(int signal, siginfo_t *info, void *context)
{
	(void)signal, (void)context;
	fault_address = info->si_addr;
	siglongjmp(escape, 1);
}

__attribute__((noinline)) static void store(volatile long *to)
{
	*to = 1;
}

static void expect_fault(volatile long *at)
{
	handle_with_info(SIGSEGV, note_fault, 0);
	if (!sigsetjmp(escape, true))
		store(at);
	CHECK(fault_address == at);
}

static void store_through_bad_pointer(void)
{
	store(shared);
	expect_fault((long *)8);
	/* This one faults while the touch goes on, and must not keep the order. */
	if (!sigsetjmp(escape, true))
		memcpy(fault_address, (void *)shared, (size_t)*shared + 40);
	count_and_tell();
}

CASE(patched_site_faults_as_natively, STAY_PARALLEL)
{
	make_shared();
	run_crew(store_through_bad_pointer);
}

static void store_to_read_only(void)
{
	expect_fault(shared);
}

CASE(read_only_memory_faults_as_natively, FALL_BACK("may not be valid"))
{
	shared = mmap(NULL, PAGE, PROT_READ, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	run_crew(store_to_read_only);
}

static void wait_for_alarm(void)
{
	handle(SIGALRM, count_signal, 0);
	alarm_once(2000);
	while (!signals_counted && !*shared)
		compute(2);
}

CASE(signal_reaches_a_loop_of_touches, FALL_BACK("signal"))
{
	make_shared();
	expect_exit(start_child(wait_for_alarm), 0);
}

/* As when a reload meets a worker that is going through the scoreboard for a status page. */
static void scan_while_signal_waits(void)
{
	handle(SIGALRM, count_signal, 0);
	for (int round = 0; round < 4; round++) {
		alarm_once(1000);
		compute(3000);
		for (int i = 0; i < 13000; i++)
			__atomic_fetch_add(&shared[20], 1, __ATOMIC_RELAXED);
		getppid();
	}
}

CASE(signal_waits_for_a_scan, STAY_PARALLEL)
{
	make_shared();
	expect_exit(start_child(scan_while_signal_waits), 0);
}

/* Each signal waits through a computation and some touches, until the next call. */
static void touch_while_signal_waits(void)
{
	handle(SIGALRM, count_signal, 0);
	for (int round = 0; round < 3; round++) {
		alarm_once(2000);
		compute(10000);
		for (int i = 0; i < 3; i++) {
			++*shared;
			compute(1000);
		}
		for (int i = 0; i < 2; i++) {
			int count = signals_counted;

			CONSUME(count);
		}
	}
}

CASE(signal_waits_for_a_computing_worker, STAY_PARALLEL)
{
	make_shared();
	expect_exit(start_child(touch_while_signal_waits), 0);
}

CASE(other_builds_take_turns, .options = "--set diversity.builds=any", FALL_BACK("builds"))
{
	make_shared();
	run_crew(count_and_tell);
}

CASE(recorded_run_takes_turns, .options = "--record @/data", FALL_BACK("recorded"))
{
	make_shared();
	run_crew(count_and_tell);
}
