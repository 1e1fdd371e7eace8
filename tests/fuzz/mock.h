/*
 * The real monitor, on a mock of all that lies beyond it: the variant's memory, the kernel, the
 * host's files and the connector. Its tasks have ids that no process can have.
 */
#pragma once

#include "monitor/calls/internal.h"
#include "monitor/flow/internal.h"
#include "monitor/image/internal.h"
#include "monitor/peers/internal.h"
#include "monitor/run/internal.h"
#include "monitor/tasks/internal.h"
#include "tests/fuzz/fuzz.h"

#define MEMORY_AT 0x100000UL
#define MEMORY_SIZE (4 * KIB)

/* A monitor with one task. */
struct variant {
	/* The state of each folder, while it is not the one that runs. */
	struct run run;
	struct tasks tasks;
	struct peer_list peer_list;
	struct task *task;
	bool ended;
	u8 memory[MEMORY_SIZE];
	u8 *private;
	u8 *mail; /* The last message that it sent, packed, until that is taken. */
	size_t mail_size;
};

extern struct variant leader, follower;

/* What the leader's kernel answers to the program's calls. */
extern s64 kernel_result;

/* Each target has this. It is called when a task waits for a message. */
void await_message(void);

/* Each bit switches one setting away from its default. */
void choose_policy(u16 switches);

/* These leave the variant as the one that runs. */
void variant_start(struct variant *variant);
void variant_stop(struct variant *variant);

/* Runs the step as that variant's monitor, unless that has ended. The step may end it. */
void variant_do(struct variant *variant, void (*step)(void *), void *argument);

/* Unpacks a message and acts on it, as the monitor that runs. False if it is malformed. */
bool hear_message(unsigned peer, const u8 *bytes, size_t size);

/* For mock-host.c. NULL outside variant_do(), so that libFuzzer itself is not mocked. */
extern struct variant *acting;
_Noreturn void variant_end(void);
