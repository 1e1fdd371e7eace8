/*
 * semctl's GETALL and SETALL. No argument gives the size of their array, so the leader's monitor
 * asks its kernel, and tells the followers in the call's entry. Their verdicts cover that entry, so
 * a leader that forges a size is found out.
 */
#include <stdlib.h>
#include <sys/sem.h>

#include "engine/arguments.h"
#include "monitor/calls/internal.h"

enum {
	ID = 0,
	VALUES = 3
};

/* A set has at most SEMMSL semaphores, but semop can name no more than this. */
#define VALUES_SIZE_MAX ((UINT16_MAX + 1UL) * sizeof(u16))

/* SEM_STAT_ANY needs no permission. It ignores an id's sequence number, but returns the real one.
 */
static u32 size_of_values(const struct call *call)
{
	struct semid_ds status = { 0 };
	int id = (s32)argument(call, ID);

	if (semctl(id, 0, SEM_STAT_ANY, &status) != id ||
	    status.sem_nsems > VALUES_SIZE_MAX / sizeof(u16))
		return 0;
	return (u32)(status.sem_nsems * sizeof(u16));
}

/* Empty if the array cannot be read. */
static ProtobufCBinaryData read_values(struct task *task)
{
	u32 size = task->in_hand.values_size;
	u8 *values = task_keep(task, malloc(size + 1UL));
	bool readable = task_read(task, values, argument(&task->call, VALUES), size);

	return (ProtobufCBinaryData){ readable ? size : 0, values };
}

/* Should such a set be made while the call waits, the kernel must not use an array of no size. */
static void propose_size(struct task *task, Dmvx__Annex *annex)
{
	task->in_hand.values_size = size_of_values(&task->call);
	MESSAGE_SET(annex, values_size, task->in_hand.values_size);
	if (!annex->values_size)
		call_redirect(&task->call, VALUES, BAD_ADDRESS);
}

static void propose_values(struct task *task, Dmvx__Annex *annex)
{
	propose_size(task, annex);
	MESSAGE_SET(annex, values, read_values(task));
	call_redirect(&task->call, VALUES,
		      annex->values.len ? stage_bytes(task, annex->values.data, annex->values.len)
					: BAD_ADDRESS);
}

static bool take_size(struct task *task, const Dmvx__Annex *annex)
{
	task->in_hand.values_size = (u32)smaller(annex->values_size, VALUES_SIZE_MAX);
	return true;
}

static bool values_match(struct task *task, const Dmvx__Annex *annex)
{
	take_size(task, annex);
	ProtobufCBinaryData own = read_values(task);

	return own.len == annex->values.len &&
	       (!own.len || !memcmp(own.data, annex->values.data, own.len));
}

static void lead_get(struct task *task, Dmvx__Annex *annex)
{
	lead_execute(&task->call);
	if (!task->call.result)
		MESSAGE_SET(annex, values, read_values(task));
}

static void follow_get(struct task *task, const Dmvx__Annex *annex)
{
	if (annex->values.len != task->in_hand.values_size ||
	    !task_write(task, argument(&task->call, VALUES), annex->values.data, annex->values.len))
		task_diverge(task, DMVX__DIVERGENCE__KIND__ARGUMENT,
			     "the leader's results do not fit the follower's arguments");
}

const struct hooks get_all_hooks = {
	.propose = propose_size,
	.matches = take_size,
	.lead = lead_get,
	.follow = follow_get,
};
const struct hooks set_all_hooks = { .propose = propose_values, .matches = values_match };
