/* Control messages: which each side takes, and what it does with them. Peers are not trusted. */
#include "monitor/flow/arrears.h"
#include "monitor/flow/crews.h"
#include "monitor/run/casualty.h"
#include "monitor/run/cores.h"
#include "monitor/run/internal.h"
#include "monitor/run/rejoin.h"

static void follower_waits(const Dmvx__Mark *mark)
{
	struct group *group = group_find(mark->stream);

	if (group) {
		group->progress.waited_position = mark->position + 1;
		group->progress.waited_computing = smaller(mark->computed_ms, UINT32_MAX);
	}
}

static void follower_finished(unsigned peer, const Dmvx__Mark *mark)
{
	struct group *group = group_find(mark->stream);

	if (group) {
		group->finished |= 1U << peer;
		group_check_finished(group);
		barrier_recheck();
	}
}

static void from_follower(unsigned peer, const Dmvx__Control *message)
{
	if (!(peers_heard() & 1U << peer))
		return;
	timeouts_heard(peer);
	if (run.recorder)
		run.recorder->message(peer, message);
	switch (message->body_case) {
	case DMVX__CONTROL__BODY_WELCOME:
		start_welcomed(peer, message->welcome);
		break;
	case DMVX__CONTROL__BODY_VERDICT:
		agreement_heard(peer, message->verdict);
		break;
	case DMVX__CONTROL__BODY_MISS:
		miss_serve(peer, message->miss);
		break;
	case DMVX__CONTROL__BODY_QUESTION:
		if (run.sandboxed)
			sandbox_serve(peer, message->question);
		else
			run_lose_peer(peer, "asked about a sandbox that the leader does not have");
		break;
	case DMVX__CONTROL__BODY_WAITING:
		follower_waits(message->waiting);
		break;
	case DMVX__CONTROL__BODY_UNEVEN:
		crews_heard_uneven(message->uneven->stream);
		break;
	case DMVX__CONTROL__BODY_CHECKED:
		barrier_heard(peer, message->checked);
		break;
	case DMVX__CONTROL__BODY_FINISHED:
		arrears_hear_finished(peer, message->finished->stream);
		follower_finished(peer, message->finished);
		break;
	case DMVX__CONTROL__BODY_CORE_PART:
		cores_heard(peer, message->core_part);
		break;
	case DMVX__CONTROL__BODY_DIVERGENCE:
		rejoin_date_divergence(peer, message->divergence);
		divergence_heard(message->divergence);
		casualty_heard(peer, message->divergence);
		break;
	case DMVX__CONTROL__BODY_FAILURE:
		if (message->failure->at_start && peers_live() & 1U << peer)
			program_take_start_back();
		run_decide(&(struct failure){ .kind = FAILURE_LOST_PEER,
					      .peer = peer,
					      .reason = message->failure->reason,
					      .by_variant = message->failure->by_variant });
		break;
	case DMVX__CONTROL__BODY_ALIVE:
		break;
	default:
		run_lose_peer(peer, "sent a message that no follower sends");
	}
}

static void follower_lost(unsigned peer, const char *reason)
{
	if (peers_heard() & 1U << peer)
		run_lose_peer(peer, reason);
}

static void from_leader(unsigned peer, const Dmvx__Control *message)
{
	if (message->body_case == DMVX__CONTROL__BODY_FAILURE)
		run_lose_peer(peer, message->failure->reason);
	if ((message->body_case == DMVX__CONTROL__BODY_HELLO) == !!run.policy)
		run_abort(STATUS_LOST, "was sent a message out of turn");
	switch (message->body_case) {
	case DMVX__CONTROL__BODY_HELLO:
		start_greeted(message->hello);
		break;
	case DMVX__CONTROL__BODY_BEGIN:
		start_begun(message->begin);
		break;
	case DMVX__CONTROL__BODY_MISSED_BYTES:
		ask_answered(message->missed_bytes->stream, message);
		break;
	case DMVX__CONTROL__BODY_ANSWER:
		ask_answered(message->answer->stream, message);
		break;
	case DMVX__CONTROL__BODY_INQUIRY:
		divergence_inquired(message->inquiry);
		break;
	case DMVX__CONTROL__BODY_BEHIND:
		rejoin_told(message->behind);
		break;
	case DMVX__CONTROL__BODY_ABANDON:
		casualty_abandon(message->abandon);
		break;
	case DMVX__CONTROL__BODY_ATTENTION:
		timeouts_reminded(message->attention);
		watch_attend(message->attention->stream, message->attention->position);
		break;
	default:
		run_abort(STATUS_LOST, "was sent a message that no leader sends");
	}
}

static void cursors_tampered(u32 stream)
{
	struct group *group = group_find(stream);

	if (group)
		divergence_wrecked(group,
				   "a variant overwrote the cursors of its communication buffer");
}

const struct connector_events leader_events = { from_follower, follower_lost, cursors_tampered };
const struct connector_events follower_events = { from_leader, run_lose_peer, cursors_tampered };
