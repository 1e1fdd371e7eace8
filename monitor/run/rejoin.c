#include "monitor/run/rejoin.h"

#include "base/cleanup.h"
#include "connector/link/deadline.h"
#include "monitor/flow/arrears.h"
#include "monitor/run/internal.h"
#include "report/logfile.h"

#define GRANT_SECONDS 0.005
#define WATCH_SECONDS 0.004

static struct {
	ev_timer granting;
	u64 lost_at_ms[FOLLOWERS_MAX];
} leading;

static struct {
	ev_timer watching;
	bool doubted;
	u64 cut_ms;
} following;

static void on_relinked(unsigned peer)
{
	if (!(peers_late() & 1U << peer))
		log_notice(run.log,
			   "the link to follower %s failed, and a new one over TCP took its place",
			   peers_name(peer));
}

static void on_away(unsigned peer, const char *reason)
{
	if (peers_live() & 1U << peer)
		run_decide(&(struct failure){ .kind = FAILURE_LOST_PEER,
					      .peer = peer,
					      .reason = reason,
					      .may_return = true });
}

static void on_near(unsigned peer)
{
	if (!(peers_behind() & 1U << peer))
		return;
	peers_join(peer);
	barrier_ask_afresh();
	timeouts_heard(peer);
	arrears_advance(peer);
}

static void on_settled(unsigned peer)
{
	connector_join(peers_connector(), peer);
}

static void tell_behind(unsigned peer, bool behind)
{
	Dmvx__Control message = DMVX__CONTROL__INIT;

	message.body_case = DMVX__CONTROL__BODY_BEHIND;
	message.behind = behind;
	peers_send_to(peer, &message);
}

static void on_back(unsigned peer)
{
	if (!(peers_late() & peers_live() & 1U << peer))
		return;
	u64 away_ms = now_ms() - leading.lost_at_ms[peer];
	AUTO_FREE char *summary =
		text_format("follower %s is back after %.1f s, and has checked all that it missed",
			    peers_name(peer), (double)away_ms / 1000);
	AUTO_CLOSE int terminal = ending_open_terminal();

	peers_caught_up(peer);
	tell_behind(peer, false);
	log_alarm(run.log, "follower-back",
		  json_pack("{so sI so}", "follower", log_text(peers_name(peer)), "unprotected_ms",
			    (json_int_t)away_ms, "summary", log_text(summary)),
		  terminal);
}

void rejoin_start(void)
{
	static const struct absence_events events = { on_relinked, on_away, on_near, on_back };
	bool waits = run.policy->on_loss != ON_LOSS_STOP && run.policy->spool_size;

	connector_allow_resuming(peers_connector(), waits ? run.policy->rejoin_timeout_ms : 0,
				 &events);
}

static void on_grant(struct ev_loop *loop, ev_timer *timer, int events)
{
	(void)events;
	for (unsigned peer = 0; peer < peers_count(); peer++)
		if (peers_late() & 1U << peer)
			arrears_advance(peer);
	if (!peers_late())
		ev_timer_stop(loop, timer);
}

bool rejoin_fall_behind(unsigned peer)
{
	struct error error;

	if (!(peers_heard() & 1U << peer))
		return false;
	int spool = logfile_open_unnamed(log_file_path(run.log), &error);

	if (spool < 0) {
		log_notice(run.log, "follower %s cannot catch up, as there is no spool: %s",
			   peers_name(peer), error.text);
		return false;
	}
	if (!(peers_late() & 1U << peer))
		leading.lost_at_ms[peer] = now_ms();
	connector_spool(peers_connector(), peer, spool, run.policy->spool_size);
	peers_fall_behind(peer);
	arrears_open(peer, on_settled);
	tell_behind(peer, true);
	if (!ev_is_active(&leading.granting)) {
		ev_timer_init(&leading.granting, on_grant, GRANT_SECONDS, GRANT_SECONDS);
		ev_timer_start(run.loop, &leading.granting);
	}
	return true;
}

/* The leader has made the call, and its kept ring holds later output by now. */
void rejoin_date_divergence(unsigned peer, Dmvx__Divergence *divergence)
{
	if (!(peers_late() & 1U << peer))
		return;
	divergence->took_effect = true;
	divergence->has_kept_position = false;
	MESSAGE_SET(divergence, moved_on, true);
}

/* A task that spins never asks for its next record, and the leader's calls for attention are lost.
 */
static void on_watch(struct ev_loop *loop, ev_timer *timer, int events)
{
	(void)loop, (void)timer, (void)events;
	FOR_EACH_GROUP (group)
		watch_closely(group);
}

void rejoin_told(bool behind)
{
	ev_timer_stop(run.loop, &following.watching);
	ev_timer_init(&following.watching, on_watch, 0, WATCH_SECONDS);
	if (behind)
		ev_timer_start(run.loop, &following.watching);
}

void rejoin_note_link(bool doubted, u64 tick_ms)
{
	/* The doubt began up to a timeout after the cut. */
	if (doubted && !following.doubted && !ev_is_active(&following.watching))
		following.cut_ms = run.policy->timeout_ms;
	following.cut_ms += doubted ? tick_ms : 0;
	following.doubted = doubted;
}

u64 rejoin_head_start_ms(void)
{
	return ev_is_active(&following.watching) ? following.cut_ms : 0;
}
