#include "monitor/run/recovery.h"

#include <fcntl.h>

#include "base/cleanup.h"
#include "connector/link/deadline.h"
#include "monitor/peers/keeper.h"
#include "monitor/run/internal.h"

static struct alarm latest;

void recovery_meet_keeper(int channel)
{
	AUTO_LETTER struct letter letter = { 0 };

	if (!letter_receive(channel, &letter) || !letter.has_fd)
		run_abort(STATUS_CANNOT_START, "cannot pass a descriptor to the monitor: %m");
	/* Much longer, and our own connector would take us for frozen. */
	keeper_attach(fcntl(letter.fd, F_DUPFD_CLOEXEC, 3), run.policy->timeout_ms / 2);
}

/* Whoever killed dmvx-run meant the program, which is the same process without a keeper. */
static void keeper_died(void)
{
	run_abort(STATUS_LOST, "the program is stopped, as dmvx-run, its parent, has been killed");
}

void recovery_start(void)
{
	keeper_watch(run.loop, keeper_died);
}

bool recovery_does_without(const struct error *error)
{
	if (run.generation > 1)
		log_notice(run.log, "the program is started again all the same, though dmvx %s",
			   error->text);
	return run.generation > 1;
}

void recovery_note_alarm(void)
{
	latest.at_ms = latest.at_ms ?: now_ms();
}

static void copy_field(char *to, size_t room, const json_t *fields, const char *key)
{
	snprintf(to, room, "%s", json_string_value(json_object_get(fields, key)) ?: "");
}

void recovery_note_report(const json_t *fields)
{
	copy_field(latest.id, sizeof(latest.id), fields, "id");
	copy_field(latest.client, sizeof(latest.client), fields, "client");
	copy_field(latest.transport, sizeof(latest.transport), fields, "client_transport");
}

static void tell_keeper(enum remedy remedy)
{
	recovery_note_alarm();
	keeper_tell((struct letter){ .kind = LETTER_DIVERGED,
				     .value = (s32)remedy,
				     .body = &latest,
				     .size = sizeof(latest) });
	latest = (struct alarm){ 0 };
}

void recovery_after_kill(void)
{
	tell_keeper(REMEDY_PROCESS);
}

void recovery_before_ending(const struct failure *failure, int status)
{
	if (!keeper_is_there())
		return;
	if (run.policy->on_divergence == ON_DIVERGENCE_RECOVER && program_has_started() &&
	    (failure->kind == FAILURE_DIVERGENCE || failure->by_variant))
		tell_keeper(REMEDY_RESTART);
	keeper_tell((struct letter){ .kind = LETTER_FAILED, .value = status });
}
