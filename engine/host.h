/* What the engine needs from the monitor that it is compiled into. Only the engine calls these. */
#pragma once

#include "engine/engine.h"

/* The variant's memory. All or nothing: a bad address gives false. */
bool host_read(struct call *call, void *to, u64 from, size_t size);
bool host_write(struct call *call, u64 to, const void *from, size_t size);

/* Puts a few bytes where the kernel can read them during this call, and returns their address. */
u64 host_stage(struct call *call, const void *bytes, size_t size);

/* Memory that lasts for this call, for what is too long for the kept ring. */
u8 *host_scratch(struct call *call, size_t size);

/* Makes a system call as the task. A signal interrupts it, or leaves it NOT_EXECUTED. */
s64 host_execute(struct call *call, s64 number, const u64 registers[CALL_ARGS]);

/* The same for a call of the engine's own, which is made whatever signals there are. */
s64 host_own_call(struct call *call, s64 number, const u64 registers[CALL_ARGS]);

/* Futexes in the buffer. The wait may end early, and is false once the task has died. */
bool host_wait(struct call *call, u32 *word, u32 seen);
void host_wake(u32 *word);

/* Has the monitor flush the stream, and look at the turn and at mispredictions. */
void host_nudge(struct call *call);

/* digest_compute(), leaving the program's registers alone. */
void host_digest(u8 digest[DIGEST_SIZE], const void *bytes, size_t size, u64 secret);
