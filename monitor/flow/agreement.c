/*
 * Lockstep. The entry travels through rings that the variants can write, so no verdict rests on it
 * as it is: each follower's monitor answers with a hash of the private copy that it compared, and
 * the leader's monitor checks that against the private copy that it made.
 */
#define OPENSSL_API_COMPAT 10100 /* This interface needs no providers loaded, which takes 2 ms. */
#include <math.h>
#include <openssl/sha.h>

#include "monitor/flow/arrears.h"
#include "monitor/flow/internal.h"
#include "monitor/flow/preempt.h"

static void tell_agreed(struct task *task)
{
	if (flow.setup.agreed)
		flow.setup.agreed(task);
}

static void prove(u8 proof[PROOF_SIZE], struct group *group, const u8 *record, size_t size)
{
	SHA256_CTX context;

	group->entries++;
	SHA256_Init(&context);
	SHA256_Update(&context, &group->entries, sizeof(group->entries));
	SHA256_Update(&context, record, size);
	SHA256_Final(proof, &context);
}

/* It waits even if the task dies, because the followers will still answer. */
void agreement_await(struct task *task, const struct writer *entry)
{
	struct group *group = task->process->group;
	struct agreement *agreement = &group->agreement;

	if (task->call.decoded.row == ROW_exit_group)
		arrears_await(task);
	*agreement = (struct agreement){ .task = task };
	task->in_hand.wants_bytes = flow.setup.sends_mapped_bytes;
	prove(agreement->proof, group, entry->start, entry->size);
	record_send(task, entry);
	/* Only now: a fast follower must not be timed while a slow one leaves no room for it. */
	group->duties++;
	group_flush(group);
	if (task->call.decoded.row == ROW_spin || task->call.decoded.row == ROW_landmark)
		watch_call_attention(group);
	flow.counters.round_trips++;
	struct barrier *others = barrier_raise(task, group);

	while (peers_live() & ~agreement->answered)
		fiber_wait();
	agreement->task = NULL;
	/* It will be too late for such a follower to ask for a mapped file. */
	task->in_hand.wants_bytes |= arrears_note_call(group);
	barrier_await(others, INFINITY);
	tell_agreed(task);
}

void agreement_heard(unsigned peer, const Dmvx__Verdict *verdict)
{
	struct group *group = group_find(verdict->stream);

	if (arrears_hear(peer, verdict) || !group)
		return;
	struct agreement *agreement = &group->agreement;

	if (!agreement->task || verdict->proof.len != PROOF_SIZE ||
	    memcmp(verdict->proof.data, agreement->proof, PROOF_SIZE) != 0) {
		struct failure failure = failure_diverged(
			group, agreement->task, DMVX__DIVERGENCE__KIND__TAMPER,
			"a follower was shown a call that the leader's monitor did not record");

		failure_raise(&failure);
		return;
	}
	if (verdict->refusal && !agreement->refusal)
		agreement->refusal =
			task_keep(agreement->task, text_format("follower %s %s", peers_name(peer),
							       verdict->refusal));
	stores_heard(agreement->task, verdict);
	preempt_heard(agreement->task, verdict);
	agreement->task->in_hand.wants_bytes |= verdict->wants_bytes;
	agreement->answered |= 1U << peer;
	fiber_wake(agreement->task->tracee.fiber);
}

void agreement_recheck(const struct group *group)
{
	if (group->agreement.task)
		fiber_wake(group->agreement.task->tracee.fiber);
	barrier_recheck();
}

bool agreement_answer(struct task *task, const struct received *entry)
{
	const struct hooks *hooks = hooks_of(&task->call);
	Dmvx__Control message = DMVX__CONTROL__INIT;
	Dmvx__Verdict verdict = DMVX__VERDICT__INIT;
	u8 proof[PROOF_SIZE];

	prove(proof, task->process->group, entry->bytes,
	      ROUND_UP(entry->header.size, RECORD_ALIGN));
	verdict.stream = task->process->group->stream;
	verdict.proof = (ProtobufCBinaryData){ sizeof(proof), proof };
	/* This host's kernel will act on what is considered, such as an exec's LD_* variables. */
	if (hooks->consider && !stage_arguments(task))
		verdict.refusal = "has no room for the arguments of a call";
	else if (hooks->consider)
		hooks->consider(task, entry->annex, &verdict);
	if (hooks->hear)
		hooks->hear(task, entry->annex);
	preempt_answer(task, &verdict);
	message.body_case = DMVX__CONTROL__BODY_VERDICT;
	message.verdict = &verdict;
	tell_agreed(task);
	peers_send(&message);
	return !verdict.refusal;
}
