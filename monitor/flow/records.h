/* Whole records, of any size, through the ring. */
#pragma once

#include "monitor/tasks/task.h"

struct received {
	struct record header;
	u64 position;	    /* Of its start. */
	const u8 *bytes;    /* The whole of it, in the monitor's own memory. */
	struct reader body; /* Without the header and the annex. */
	const Dmvx__Annex *annex;
};

struct writer record_start(struct task *task, u64 room, const Dmvx__Annex *annex);
void record_finish(struct task *task, struct writer *out, enum record_type type, u64 entry_size,
		   const Dmvx__Annex *annex);
void record_send(struct task *task, const struct writer *out);

/* Waits for the task's next record. False if the task has died, as it does at a RECORD_DEATH. */
bool record_receive(struct task *task, struct received *record);

/* The same for a record that the caller has seen to be an aside or a death, and for no more. */
bool record_follow_aside(struct task *task);
