/* The one place that decides what a failure means: the run ends with a status, or it goes on. */
#include "base/cleanup.h"
#include "monitor/flow/arrears.h"
#include "monitor/run/casualty.h"
#include "monitor/run/internal.h"
#include "monitor/run/recovery.h"
#include "monitor/run/rejoin.h"
#include "monitor/run/roll.h"

/* Fewer peers are waited for. */
static void recheck_groups(void)
{
	for (struct group *group = group_next(NULL), *next; group; group = next) {
		next = group_next(group);
		agreement_recheck(group);
		group_check_finished(group);
	}
}

void run_drop_peers(unsigned peers)
{
	for (unsigned peer = 0; peer < peers_count(); peer++) {
		if (peers & peers_heard() & 1U << peer) {
			peers_drop(peer);
			arrears_forget(peer);
		}
	}
	recheck_groups();
}

static int go_on_without(const struct failure *failure)
{
	if (failure->may_return && rejoin_fall_behind(failure->peer)) {
		recheck_groups();
		return GO_ON;
	}
	if (!failure->may_return && peers_late() & 1U << failure->peer)
		log_notice(run.log, "follower %s cannot catch up, as it %s",
			   peers_name(failure->peer), failure->reason);
	run_drop_peers(1U << failure->peer);
	roll_lost(failure->peer);
	return GO_ON;
}

void run_detach(const char *asker)
{
	AUTO_FREE char *summary = text_format("the program goes on unprotected, as %s", asker);

	log_notice(run.log, "%s", summary);
	log_alarm(run.log, "detached", json_pack("{ss}", "summary", summary), -1);
	run_drop_peers(~0U);
}

static int own_status(const struct failure *failure)
{
	return failure->status ?: program_has_started() ? STATUS_LOST : STATUS_CANNOT_START;
}

static void complain_as_leader(const char *reason)
{
	ending_freeze();
	log_notice(run.log, "%s", reason);
	if (!program_has_started())
		log_alarm(run.log, "start-failed", json_pack("{so}", "summary", log_text(reason)),
			  -1);
	if (run.launched)
		dup2(ending_open_terminal(), STDERR_FILENO);
	complain("%s", reason);
}

static int judge_loss(const struct failure *failure)
{
	unsigned peer = failure->peer;
	const char *name = peers_name(peer), *reason = failure->reason;
	/* Otherwise one request could switch the protection off, and the next one could succeed. */
	bool stops = run.policy->on_loss == ON_LOSS_STOP || failure->by_variant ||
		     !connector_lives(peers_connector());
	AUTO_FREE char *summary =
		text_format(program_has_started() ? "lost follower %s, which %s" : "follower %s %s",
			    name, reason);

	divergence_conclude();
	if (!program_has_started()) {
		complain_as_leader(summary);
		return STATUS_CANNOT_START;
	}
	/* The alarm has been given, and it has not been back since. */
	if (!stops && peers_late() & 1U << peer)
		return go_on_without(failure);
	if (stops)
		ending_freeze();
	AUTO_CLOSE int terminal = ending_open_terminal();

	log_alarm(run.log, "follower-lost",
		  json_pack("{soso}", "follower", log_text(name), "summary", log_text(summary)),
		  terminal);
	return stops ? STATUS_LOST : go_on_without(failure);
}

static int judge_divergence(const struct failure *failure)
{
	bool detaches = run.policy->on_divergence == ON_DIVERGENCE_DETACH;

	if (casualty_is_known(failure))
		return GO_ON;
	struct process *casualty = casualty_choose(failure);

	recovery_note_alarm();
	if (!failure->described && run.inquiring)
		return GO_ON;
	if (casualty)
		ending_halt(casualty);
	else if (!detaches)
		ending_freeze();
	/* Nothing runs meanwhile. The follower's answer brings it back here, described. */
	if (!failure->described && !detaches && (peers_live() || failure->divergence.unexplained)) {
		divergence_inquire(failure);
		return GO_ON;
	}
	divergence_report(failure);
	if (casualty) {
		casualty_kill(casualty);
		return GO_ON;
	}
	if (!detaches || failure->wrecked)
		return STATUS_DIVERGED;
	run_detach("failure.on-divergence = detach asks");
	return GO_ON;
}

int judge_as_leader(const struct failure *failure)
{
	if (failure->kind == FAILURE_DIVERGENCE)
		return judge_divergence(failure);
	if (failure->kind == FAILURE_LOST_PEER)
		return judge_loss(failure);
	if (failure->reason)
		complain_as_leader(failure->reason);
	return own_status(failure);
}

/* A follower only tells the leader, and ends. */
int judge_as_follower(const struct failure *failure)
{
	struct failure_message message;

	if (failure->kind == FAILURE_DIVERGENCE) {
		divergence_tell_leader(failure);
		if (run.replayer && run.replayer->diverged)
			run.replayer->diverged(failure);
		log_notice(run.log,
			   "the variant diverged from the leader; the leader's log has the report");
		return casualty_dissent(failure) ? GO_ON : STATUS_DIVERGED;
	}
	if (failure->kind == FAILURE_LOST_PEER && !process_next(NULL))
		return 0;
	if (failure->kind == FAILURE_LOST_PEER) {
		log_notice(run.log, "the leader at %s %s", peers_name(failure->peer),
			   failure->reason);
		return STATUS_LOST;
	}
	if (failure->reason) {
		log_notice(run.log, "%s", failure->reason);
		failure_message(&message, failure->reason);
		MESSAGE_SET(&message.body, by_variant, failure->by_variant);
		MESSAGE_SET(&message.body, at_start, !program_has_started());
		peers_send(&message.message);
	}
	return own_status(failure);
}

static _Noreturn void end(const struct failure *failure, int status)
{
	recovery_before_ending(failure, status);
	ending_exit(status);
}

void run_decide(const struct failure *failure)
{
	struct failure judged = *failure;

	if (failure->kind == FAILURE_LOST_PEER && casualty_may_have_felled(failure->peer))
		judged.by_variant = true;
	int status = run.role->judge(&judged);

	if (status != GO_ON)
		end(&judged, status);
}

void run_lose_peer(unsigned peer, const char *reason)
{
	run_decide(&(struct failure){ .kind = FAILURE_LOST_PEER, .peer = peer, .reason = reason });
}

/* For a failure of the run as a whole, from which there is no going on. */
void run_abort(int status, const char *format, ...)
{
	struct failure failure = { .kind = FAILURE_OWN, .status = status };
	va_list arguments;

	va_start(arguments, format);
	failure.reason = text_from(format, arguments);
	va_end(arguments);
	end(&failure, run.role->judge(&failure));
}
