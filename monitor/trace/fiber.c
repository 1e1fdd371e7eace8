/*
 * A context only starts a fiber. Later switches are jumps, because swapcontext() makes a system
 * call each time, for the signal mask. A fortified jump would refuse to go to another stack.
 */
#undef _FORTIFY_SOURCE
#include "monitor/trace/fiber.h"

#include <ev.h>
#include <setjmp.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/queue.h>
#include <ucontext.h>

#include "base/error.h"
#include "base/slab.h"

/* Mostly never touched. */
#define STACK_SIZE MIB
#define GUARD_SIZE (64 * KIB)

struct fiber {
	jmp_buf place;
	u8 *stack;
	void (*body)(void *);
	void *argument;
	void (*errand)(const void *);
	const void *errand_argument;
	bool begun, ready, done;
	TAILQ_ENTRY(fiber) link;
};

static struct slab_type fiber_slabs = SLAB_TYPE(struct fiber);
static TAILQ_HEAD(, fiber) ready = TAILQ_HEAD_INITIALIZER(ready);
static struct fiber *current;
static bool stopped;
static jmp_buf in_loop;
static struct ev_loop *fiber_loop;

static void enter(void)
{
	current->body(current->argument);
	current->done = true;
	_longjmp(in_loop, 1);
}

static void begin_current(void)
{
	ucontext_t context;

	current->begun = true;
	getcontext(&context);
	context.uc_stack = (stack_t){ .ss_sp = current->stack, .ss_size = STACK_SIZE };
	context.uc_link = NULL;
	makecontext(&context, enter, 0);
	setcontext(&context);
}

/* Returns when it waits or ends. */
static void run_current(void)
{
	if (_setjmp(in_loop))
		return;
	if (current->begun)
		_longjmp(current->place, 1);
	begin_current();
}

static void run_errand(struct fiber *fiber)
{
	current = NULL;
	fiber->errand(fiber->errand_argument);
	fiber->errand = NULL;
	fiber_wake(fiber);
}

static void run_ready(struct ev_loop *loop, ev_prepare *watcher, int events)
{
	(void)loop, (void)watcher, (void)events;
	while ((current = stopped ? NULL : TAILQ_FIRST(&ready))) {
		TAILQ_REMOVE(&ready, current, link);
		current->ready = false;
		run_current();
		if (current->errand)
			run_errand(current);
		if (!current || !current->done)
			continue;
		if (current->ready)
			TAILQ_REMOVE(&ready, current, link);
		munmap(current->stack, STACK_SIZE);
		slab_free(&fiber_slabs, current);
	}
}

void fibers_attach(struct ev_loop *loop)
{
	static ev_prepare watcher;

	fiber_loop = loop;
	ev_prepare_init(&watcher, run_ready);
	ev_set_priority(&watcher, EV_MAXPRI);
	ev_prepare_start(loop, &watcher);
}

struct fiber *fiber_start(void (*body)(void *), void *argument)
{
	struct fiber *fiber = slab_new(&fiber_slabs);
	void *stack = mmap(NULL, STACK_SIZE, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);

	fiber->stack = must(stack == MAP_FAILED ? NULL : stack);
	mprotect(stack, GUARD_SIZE, PROT_NONE);
	fiber->body = body;
	fiber->argument = argument;
	fiber_wake(fiber);
	return fiber;
}

void fiber_wait(void)
{
	if (!_setjmp(current->place))
		_longjmp(in_loop, 1);
}

void fiber_wake(struct fiber *fiber)
{
	if (!fiber || fiber->ready)
		return;
	fiber->ready = true;
	TAILQ_INSERT_TAIL(&ready, fiber, link);
}

struct fiber *fiber_current(void)
{
	return current;
}

void fiber_run_in_loop(void (*errand)(const void *), const void *argument)
{
	if (!current) {
		errand(argument);
		return;
	}
	current->errand = errand;
	current->errand_argument = argument;
	fiber_wait();
}

void fibers_stop(void)
{
	stopped = true;
}

void fibers_resume(void)
{
	stopped = false;
}

static void alarm_rang(struct ev_loop *loop, ev_timer *timer, int events)
{
	(void)loop, (void)events;
	fiber_wake(timer->data);
}

void fiber_sleep(double seconds)
{
	ev_timer timer = { .data = current };

	ev_timer_init(&timer, alarm_rang, seconds, 0);
	ev_timer_start(fiber_loop, &timer);
	fiber_wait();
	ev_timer_stop(fiber_loop, &timer);
}
