/*
 * Finds out whether followers answer, before the program is stopped to bring them back. A call
 * can block for the whole timeout, so a child makes it, and gives the answer as its status.
 */
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/descriptors.h"
#include "keeper/internal.h"

#define PAUSE_SECONDS 1.0
#define PAUSE_MAX_SECONDS 600.0

static struct {
	unsigned down; /* Only with on-follower-loss = recover. */
	double pause;
	ev_timer timer;
	pid_t caller;
	bool requested;	   /* By dmvx restart, and not yet decided. */
	bool calls_all;	   /* The child at work is doing so for that. */
	char refusal[400]; /* Why the last request came to nothing. */
} redial = { .pause = PAUSE_SECONDS };

static unsigned everyone(void)
{
	return (1U << keeper.launch->follower_count) - 1;
}

static _Noreturn void call_followers(unsigned wanted)
{
	const struct launch *launch = keeper.launch;
	unsigned answered = 0;
	struct error error;

	prctl(PR_SET_PDEATHSIG, SIGKILL);
	keep_descriptors(NULL, 0);
	for (unsigned place = 0; place < launch->follower_count; place++)
		if (wanted & 1U << place &&
		    (!strcmp(launch->followers[place], "local") ||
		     link_connect(launch->followers[place], launch->key_file, launch->transport,
				  keeper.policy->timeout_ms, 0, &error)))
			answered |= 1U << place;
	_exit((int)answered);
}

static void call(void)
{
	if (redial.caller || (!redial.down && !redial.requested))
		return;
	redial.calls_all = redial.requested;
	redial.caller = fork();
	if (!redial.caller)
		call_followers(redial.calls_all ? everyone() : redial.down);
	if (redial.caller < 0) {
		redial.caller = 0;
		keeper_after(&redial.timer, redial.pause, call);
	}
}

void redial_lost(unsigned place)
{
	if (keeper.policy->on_loss != ON_LOSS_RECOVER || place >= keeper.launch->follower_count)
		return;
	redial.down |= 1U << place;
	keeper_after(&redial.timer, redial.pause, call);
}

/*
 * A follower answered, and then could not start the program. Rather than stay down, the program
 * runs unprotected, and is disturbed less and less often.
 */
void redial_gave_up(void)
{
	redial.pause = redial.pause * 4 < PAUSE_MAX_SECONDS ? redial.pause * 4 : PAUSE_MAX_SECONDS;
	for (unsigned place = 0; place < keeper.launch->follower_count; place++)
		redial_lost(place);
}

/* For the generation that is about to start, which need not wait for those. */
unsigned redial_skipped(void)
{
	return redial.down;
}

void redial_served(void)
{
	if (!redial.down)
		redial.pause = PAUSE_SECONDS;
}

void redial_request_restart(void)
{
	redial.requested = true;
	*redial.refusal = '\0';
	call();
}

static bool can_stop(void)
{
	return keeper.phase == PHASE_RUNNING && keeper.main && !keeper.recovering &&
	       !keeper.asked_to_end;
}

static void decide_request(unsigned answered)
{
	unsigned silent = everyone() & ~answered;

	redial.requested = false;
	if (!can_stop()) {
		snprintf(redial.refusal, sizeof(redial.refusal), "is already starting or stopping");
	} else if (silent && keeper.policy->on_loss == ON_LOSS_STOP) {
		snprintf(redial.refusal, sizeof(redial.refusal),
			 "could not start again, as follower %.250s does not answer; see dmvx "
			 "doctor",
			 keeper.launch->followers[__builtin_ctz(silent)]);
	} else {
		redial.down = keeper.policy->on_loss == ON_LOSS_RECOVER ? silent : 0;
		generation_stop("as dmvx restart asks");
	}
}

bool redial_child_ended(pid_t pid, int wait_status)
{
	unsigned answered = WIFEXITED(wait_status) ? (unsigned)WEXITSTATUS(wait_status) : 0;

	if (pid != redial.caller)
		return false;
	redial.caller = 0;
	/* A restart that has to wait would leave clients waiting, where now they are served. */
	if (redial.calls_all) {
		decide_request(answered);
	} else if (answered & redial.down && can_stop() && restarts_take_free_turn()) {
		redial.down &= ~answered;
		generation_stop("as a lost follower answers");
	}
	keeper_after(&redial.timer, redial.requested ? 0 : redial.pause, call);
	return true;
}

void redial_describe(json_t *state)
{
	json_object_set_new(state, "restarting",
			    json_boolean(redial.requested || keeper.recovering));
	if (*redial.refusal)
		json_object_set_new(state, "restart_refused", log_text(redial.refusal));
}
