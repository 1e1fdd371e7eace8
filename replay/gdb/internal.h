/* What the files of this folder share. */
#pragma once

#include "monitor/tasks/failure.h"

/* packets.c. If gdb has gone, the monitor exits. */
#define PACKET_MAX 16384

void packets_listen(const char *path);
void packets_accept(void);

/* Waits for one. Its text lasts until the next call. */
char *packet_receive(void);

/* One is put together in parts, and then sent. What does not fit is left out. */
void packet_add(const char *format, ...) PRINTF_LIKE(1);
void packet_add_hex(const void *bytes, size_t size);
void packet_add_binary(const void *bytes, size_t size);
void packet_send(void);
void packets_stop_acknowledging(void);

/* Whether gdb's user has pressed Ctrl-C. It does not wait. */
bool packets_interrupted(void);

/* session.c: answers gdb about a stopped process. Returns the thread to step, or else 0. */
pid_t session_serve(struct task *stopped, const char *reason);

/* points.c: breakpoints and watchpoints. They are in the process only while one task runs it. */
#define WATCHES_MAX 4

struct watchpoint {
	u64 address, size; /* Aligned, and at most a word. */
	bool reads;	   /* As well as writes. */
	u64 value;
};

bool breakpoint_set(struct task *task, u64 address, bool on);
bool breakpoint_is_at(u64 address);
bool watchpoint_set(struct task *task, u64 address, u64 size, bool reads, bool on);
void points_forget(void);
void points_insert(struct task *task);

/* Returns the watchpoint that the task has run into, if any. */
const struct watchpoint *points_remove(struct task *task);

/* One whose bytes the monitor has changed since, as in giving the program its input. */
const struct watchpoint *watchpoint_changed(struct task *task);

/* arch/ISA/machine.c */
extern const struct gdb_machine {
	const char *name; /* As gdb has it. */
	u8 trap[4];
	u8 trap_size;
	u8 trap_skip; /* How far the task has got past it when it stops. */
	int trap_code;
	unsigned watches;
} machine;

/* Adds them to the packet, in gdb's order. */
void machine_add_registers(const struct task *task);

/* A count of 0 takes them out. */
void machine_arm(pid_t tid, const struct watchpoint *points, unsigned count);

/* The index of the one that stopped the task, or -1. */
int machine_hit(pid_t tid);
