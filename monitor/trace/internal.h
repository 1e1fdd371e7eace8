/* What the files of this folder share. */
#pragma once

#include "engine/engine.h"
#include "monitor/trace/trace.h"

#define FAULT_SIGNALS                                                                         \
	(SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGBUS) | SIGNAL_BIT(SIGILL) | SIGNAL_BIT(SIGFPE) | \
	 SIGNAL_BIT(SIGTRAP) | SIGNAL_BIT(SIGSYS))

extern struct trace_setup tracing;

bool signal_is_fault(const siginfo_t *info);
bool signal_is_carrier(const siginfo_t *info);

/* Deals with one that arrived of itself. Returns it if it is to take its default action. */
int signal_arrived(struct tracee *tracee, const siginfo_t *info);
void signal_abort_call(struct tracee *tracee);
void signal_undo_interruption(struct tracee *tracee);
