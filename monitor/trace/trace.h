/*
 * One thread under ptrace: stopping and resuming it, running calls in it, reaching its memory, and
 * putting off its signals. This folder knows nothing of groups, records or the other variants.
 */
#pragma once

#include <stdio.h>
#include <sys/ptrace.h>

#include "monitor/trace/arch.h"
#include "monitor/trace/fetch-cache.h"
#include "monitor/trace/fiber.h"

#define TRACE_OPTIONS                                                                             \
	(PTRACE_O_EXITKILL | PTRACE_O_TRACESECCOMP | PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEEXEC | \
	 PTRACE_O_TRACEFORK | PTRACE_O_TRACECLONE)

struct signals {
	bool deferred; /* The one in "info" has a handler, and waits for the thread's next call. */
	siginfo_t info, fault;
	u64 mask; /* The program's own, while a deferred signal has others blocked. */
	int inject;
	s64 deadline_ms; /* Of a wait that ignored signals have interrupted. */
};

struct tracee {
	pid_t tid, pid;
	struct fiber *fiber;
	bool dead, stopped, exiting;
	bool unseen;  /* Its fiber has yet to look at the status. */
	bool running; /* In the program or in ipmon, rather than for the monitor. */
	int status;
	struct registers now;  /* At its last stop. */
	struct registers site; /* Where the program is, and will go on. */
	bool at_call;	       /* The site is a system call, whose result is still to be set. */
	u64 trampoline;
	bool interruptible, probe, cloning;
	bool awaits_connector; /* It runs only to sleep, so nothing changes its memory meanwhile. */
	bool halted;	       /* Job control has stopped it. */
	bool runs_on;	       /* It must not be halted yet, because it holds what others need. */
	pid_t born;
	struct fetch_cache fetched;
	struct signals signals;
};

struct trace_setup {
	u64 window;
	bool takes_signals; /* Otherwise they are dropped, and job control is ignored. */
	void (*deferred)(struct tracee *tracee);
	void (*unreachable)(const struct tracee *tracee); /* The kernel refuses us its memory. */
	void (*dying)(struct tracee *tracee); /* A signal will kill it once this returns. */
};

void trace_start(const struct trace_setup *setup);

enum stop {
	STOP_DEAD,
	STOP_CALL,
	STOP_CALL_EXIT,
	STOP_FAULT,
	STOP_STEP,
	STOP_CARRIER,
	STOP_INTERRUPT,
	STOP_CLONE,
	STOP_EXEC,
};

bool tracee_await_stop(struct tracee *tracee);
bool tracee_answers(struct tracee *tracee);
enum stop tracee_continue(struct tracee *tracee, enum __ptrace_request request, int signal);
void tracee_interrupt(struct tracee *tracee);
bool tracee_step(struct tracee *tracee, int signal);

/* Brings it from any stop to a trapped call, from which it can run others. */
void tracee_park(struct tracee *tracee);

/* Runs a call in it, once parked. Gives -ESRCH if it dies, and 0 after an exec. */
s64 tracee_call(struct tracee *tracee, s64 number, const u64 arguments[CALL_ARGS]);

/* Sets the result of the program's own call. One that asks for a restart is made again. */
void tracee_return(struct tracee *tracee, s64 result);

/* Steps it, once interrupted, and says whether it was left at the fixed point of a spin. */
#define SPIN_STEPS_MAX 4096
bool tracee_find_spin(struct tracee *tracee, size_t steps);

bool tracee_read(const struct tracee *tracee, void *to, u64 from, size_t size);
bool tracee_write(const struct tracee *tracee, u64 to, const void *from, size_t size);
bool tracee_write_code(const struct tracee *tracee, u64 to, const void *from, size_t size);
FILE *tracee_open_proc(const struct tracee *tracee, const char *name);

#define SIGNAL_BIT(signal) (1ULL << ((signal)-1))

/*
 * A tracer can inject a signal only in place of another. This one, which Linux never raises, is
 * sent to get such a stop, and to interrupt a call.
 */
#define CARRIER SIGSTKFLT

struct dispositions {
	u64 ignored, caught;
};

u64 signal_mask(const struct tracee *tracee);
void signal_set_mask(const struct tracee *tracee, u64 mask);
struct dispositions signal_dispositions(const struct tracee *tracee);
void signal_raise_carrier(const struct tracee *tracee);
