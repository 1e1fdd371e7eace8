/* What ipmon's C and its assembly provide each other. For ipmon/ alone. */
#pragma once

#include "ipmon/saved.h"
#include "engine/host.h"

/* Carries the call, or leaves the saved registers set to make it at its site, where the monitor
 * gets it. */
void ipmon_call(struct saved_call *saved);

/* The same for a call that the kernel arbiter has sent, and which it then takes back. */
_Noreturn void ipmon_visit(struct saved_call *saved);

/* Whether the leader's call has opened a file that is not local. */
bool open_is_anywhere(const struct call *call);

/* Enters that file in the file map. False if it has closed it again, for the monitor to open. */
bool open_inspect(struct call *call);

/* One step of a touch of guarded memory: the control page says which. */
void ipmon_touch(struct slot *slot);

/* Around each call of a process whose memory is guarded. False leaves the call to the monitor. */
bool ipmon_admit_guarded(struct call *call);
void ipmon_finish_guarded(struct call *call);

struct seat ipmon_seat(struct slot *slot);

/* The gate. Returns NOT_EXECUTED if the flag is set, or is set before the kernel is entered. */
s64 ipmon_gate(s64 number, const u64 registers[CALL_ARGS], const bool *deferred);

/* The second gate, which no signal interrupts. */
s64 ipmon_wait_gate(s64 number, u64 first, u64 second, u64 third);

/* False if it faulted: the monitor resumes it at its failing exit. */
bool ipmon_copy(void *to, const void *from, size_t size);

/* The start of the window. */
extern u8 ipmon_window[] __attribute__((visibility("hidden")));

/* The length of the instruction that makes a system call. */
extern const u8 ipmon_call_length __attribute__((visibility("hidden")));
