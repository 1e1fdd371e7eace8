#include "replay/outcome.h"

#include <sys/wait.h>

#include "report/divergence.h"
#include "report/finding.h"
#include "report/side.h"

#define SIGNAL_STATUS_BASE 128

static Dmvx__Side side_or_none(const Dmvx__Side *side)
{
	return side ? *side : (Dmvx__Side)DMVX__SIDE__INIT;
}

static void print_summary(Dmvx__Divergence divergence, Dmvx__Side leader, Dmvx__Side follower)
{
	divergence.leader = &leader;
	divergence.follower = &follower;
	json_t *fields = divergence_fields(&divergence, LOG_DATA_NONE);

	complain("%s", json_string_value(json_object_get(fields, "summary")));
	json_decref(fields);
}

/* A replay writes no log, so this is the only place where a new finding shows. */
static void print_finding(const Dmvx__Divergence *found, const Dmvx__Side *own)
{
	json_t *lines = finding_lines(found->finding), *line;
	size_t i;

	json_array_foreach (lines, i, line)
		fprintf(stderr, "  %s\n", json_string_value(line));
	json_decref(lines);
	if (own->n_backtrace && own->backtrace[0]->has_line && own->backtrace[0]->file)
		complain("the faulty line is %s:%u", own->backtrace[0]->file,
			 own->backtrace[0]->line);
}

static bool same_call(const Dmvx__Side *a, const Dmvx__Side *b)
{
	return !a->has_row || !b->has_row || a->row == b->row;
}

int outcome_diverged(const struct notes *notes, const Dmvx__Divergence *found, bool swapped)
{
	const Dmvx__Report *report = notes_divergence(notes);
	const Dmvx__Divergence *recorded = report ? report->divergence : NULL;
	bool same_place = recorded && recorded->stream == found->stream &&
			  recorded->position == found->position;
	Dmvx__Side leader = side_or_none(found->leader), own = side_or_none(found->follower);
	Dmvx__Side then = side_or_none(!same_place ? NULL
				       : swapped   ? recorded->leader
						   : recorded->follower);

	/* The stream has only a digest of long output. The report has the bytes. */
	if (same_place && found->has_kept_position && recorded->leader &&
	    !recorded->leader->data_offset) {
		leader = *recorded->leader;
		side_trim_data(&leader, &own, SIDE_DATA_MAX);
	}
	if (same_place && swapped)
		print_summary(*found, own, side_or_none(recorded->follower));
	else
		print_summary(*found, leader, own);
	if (found->finding)
		print_finding(found, &own);

	if (same_place && recorded->kind == found->kind && same_call(&own, &then))
		complain("this is divergence %s of the recorded run", report->id);
	else if (report)
		complain("the recorded run diverged otherwise, as %s: %s", report->id,
			 report->summary);
	else
		complain("the recording holds no such divergence");
	if (!same_place && notes->origin->origin->sandboxed)
		complain("the run was under a seccomp filter; try the replay under the same one");
	return STATUS_DIVERGED;
}

int outcome_of_run(const struct notes *notes)
{
	if (notes_divergence(notes))
		return STATUS_DIVERGED;
	if (!notes->last || !notes->last->has_wait_status)
		return STATUS_CANNOT_START;
	int status = notes->last->wait_status;

	return WIFSIGNALED(status) ? SIGNAL_STATUS_BASE + WTERMSIG(status) : WEXITSTATUS(status);
}

/* False if the recording is whole. */
static bool tell_of_tear(const struct feed *feed)
{
	const struct notes *notes = feed->notes;
	const char *damage = feed->reader.damage ?: notes->damage;

	if (damage)
		complain("the recording %s at byte %lu; it was replayed up to the tear", damage,
			 feed->reader.damage ? feed->reader.offset : notes->end);
	else if (!notes->last)
		complain("the recording is torn, or its run has not ended; it was replayed up to "
			 "the tear");
	else if (notes->last->cut)
		complain("the recording was cut short (%s); it was replayed up to the tear",
			 notes->last->cut);
	return damage || !notes->last || notes->last->cut;
}

int outcome_at_end(const struct feed *feed)
{
	const Dmvx__Report *report = notes_report(feed->notes, NULL);
	int status = outcome_of_run(feed->notes);

	if (tell_of_tear(feed))
		return STATUS_CANNOT_START;
	if (!feed_is_checked(feed)) {
		complain("the program cannot go on, though the recording does");
		return STATUS_CANNOT_START;
	}
	report = notes_divergence(feed->notes) ?: report;
	if (report)
		complain("%s", report->summary);
	if (report && report->divergence)
		complain("that is divergence %s as recorded; this variant matched every record",
			 report->id);
	else
		complain("replayed to the end; the run ended with status %d", status);
	return status;
}
