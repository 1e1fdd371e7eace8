/* A follower's copy of a local file is only a cache. On a miss it asks for the leader's bytes. */

#include "monitor/flow/internal.h"

bool miss_recover(struct task *task, const struct data *wanted)
{
	Dmvx__Control message = DMVX__CONTROL__INIT;
	Dmvx__Miss miss = DMVX__MISS__INIT;

	miss.stream = task->process->group->stream;
	miss.position = (u64)wanted->kept_position;
	miss.size = (u32)wanted->size;
	miss.digest = (ProtobufCBinaryData){ DIGEST_SIZE, (u8 *)wanted->digest };
	miss.has_digest = true;
	miss.task = task->seat.task;
	miss.descriptor = (s32)argument(&task->call, 0);
	message.body_case = DMVX__CONTROL__BODY_MISS;
	message.miss = &miss;
	const Dmvx__Control *answer = ask_leader(task, &message, DMVX__CONTROL__BODY_MISSED_BYTES);

	if (!answer)
		return false;
	struct data got = { .size = answer->missed_bytes->data.len,
			    .bytes = answer->missed_bytes->data.data };

	if (!data_matches(wanted, &got, task->seat.plan->secret))
		return false;
	data_release(&task->call, wanted);
	return task_write(task, argument(&task->call, 1), got.bytes, got.size);
}

/*
 * Clears the descriptor's entry, so that later reads carry their bytes. The task is running and may
 * have reused the number, but an empty entry only makes the monitor look at the descriptor again.
 */
static void stop_caching(struct group *group, const Dmvx__Miss *miss)
{
	struct task *task = miss->task < SLOT_COUNT ? group->tasks[miss->task] : NULL;
	u32 fd = (u32)miss->descriptor, none = 0;

	if (task && file_get(&task->call, fd).flags & FILE_LOCAL)
		task_write(task, file_address(task->seat.window, fd), &none, sizeof(none));
}

static void send_kept(unsigned peer, const struct group *group, const Dmvx__Miss *miss)
{
	Dmvx__Control message = DMVX__CONTROL__INIT;
	Dmvx__MissedBytes reply = DMVX__MISSED_BYTES__INIT;

	reply.stream = miss->stream;
	reply.data =
		(ProtobufCBinaryData){ miss->size, group->buffer + miss->position % KEPT_SIZE };
	message.body_case = DMVX__CONTROL__BODY_MISSED_BYTES;
	message.missed_bytes = &reply;
	peers_send_to(peer, &message);
}

/* Only the connector knows whether the bytes have left the kept ring for the spool. */
static void send_recalled(unsigned peer, const Dmvx__Miss *miss)
{
	struct recall recall = { .read = { .position = miss->position, .size = miss->size },
				 .stream = miss->stream };

	memcpy(recall.read.digest, miss->digest.data, DIGEST_SIZE);
	connector_recall(peers_connector(), peer, &recall);
}

void miss_serve(unsigned peer, const Dmvx__Miss *miss)
{
	struct group *group = group_find(miss->stream);
	bool recalls = peers_ever_late() & 1U << peer && miss->digest.len == DIGEST_SIZE;

	if ((!group && !recalls) || miss->size > KEPT_MAX) {
		failure_lose_peer(peer, "asked for bytes that the leader never had");
		return;
	}
	flow.counters.cache_misses++;
	flow.counters.round_trips++;
	if (recalls)
		send_recalled(peer, miss);
	else
		send_kept(peer, group, miss);
	if (group)
		stop_caching(group, miss);
}
