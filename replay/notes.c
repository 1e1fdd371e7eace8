#include "replay/notes.h"

#include <stdlib.h>
#include <string.h>

#include "proto/table.h"

/* A small file can unpack to very many large notes. */
#define KEPT_BYTES_MAX (256 * MIB)

static Dmvx__Note **place_for(struct notes *notes, const Dmvx__Note *note)
{
	if (note->origin)
		return &notes->origin;
	if (note->hello)
		return &notes->hello;
	if (note->begin)
		return &notes->begin;
	if (note->member && note->member->isa && note->member->variant <= FOLLOWERS_MAX)
		return &notes->members[note->member->variant];
	if (note->report && note->report->id && note->report->summary &&
	    notes->report_count < REPORTS_MAX)
		return &notes->reports[notes->report_count++];
	if (note->asked && note->asked->question && notes->asked_count < ASKED_MAX)
		return &notes->asked[notes->asked_count++];
	return note->has_wait_status || note->cut ? &notes->last : NULL;
}

static void take_all(struct notes *notes, struct recording_reader *reader)
{
	struct clip clip;
	u64 kept = 0;

	for (const u8 *bytes; !notes->damage && (bytes = recording_next(reader, &clip));) {
		Dmvx__Note *note = dmvx__note__unpack(NULL, clip.size, bytes);
		Dmvx__Note **place = note ? place_for(notes, note) : NULL;

		if (place && !*place) {
			*place = note;
			kept += clip.size;
		} else if (note) {
			dmvx__note__free_unpacked(note, NULL);
		}
		if (!note || kept > KEPT_BYTES_MAX)
			notes->damage = "is damaged";
	}
	notes->damage = notes->damage ?: reader->damage;
	notes->end = reader->offset;
}

static u16 row_named(const char *name)
{
	u16 row = 0;

	while (row < ROW_COUNT && strcmp(rows[row].name, name) != 0)
		row++;
	return row;
}

static void renumber_side(const struct notes *notes, Dmvx__Side *side)
{
	if (side)
		side->row = side->row < RECORDED_ROWS_MAX ? notes->rows[side->row] : ROW_COUNT;
}

static void renumber(struct notes *notes)
{
	const Dmvx__Origin *origin = notes->origin->origin;

	for (size_t row = 0; row < RECORDED_ROWS_MAX; row++)
		notes->rows[row] = row < origin->n_rows ? row_named(origin->rows[row]) : ROW_COUNT;
	for (unsigned i = 0; i < notes->report_count; i++) {
		Dmvx__Divergence *divergence = notes->reports[i]->report->divergence;

		if (!divergence)
			continue;
		renumber_side(notes, divergence->leader);
		renumber_side(notes, divergence->follower);
	}
}

static bool has_start(const struct notes *notes, struct error *error)
{
	if (notes->origin && notes->hello && notes->begin)
		return true;
	if (notes->damage)
		return fail(error, "it %s at byte %lu, before the program's start", notes->damage,
			    notes->end);
	return fail(error, "it ends before a follower had joined the run");
}

struct notes *notes_read(int fd, struct error *error)
{
	struct recording_reader reader;

	if (!recording_open(&reader, fd, TRACK_NOTES, error))
		return NULL;
	struct notes *notes = must(calloc(1, sizeof(*notes)));

	take_all(notes, &reader);
	recording_close(&reader);
	if (!has_start(notes, error)) {
		notes_free(notes);
		return NULL;
	}
	renumber(notes);
	return notes;
}

static void free_each(Dmvx__Note *const list[], size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (list[i])
			dmvx__note__free_unpacked(list[i], NULL);
}

void notes_free(struct notes *notes)
{
	Dmvx__Note *single[] = { notes->origin, notes->hello, notes->begin, notes->last };

	free_each(single, COUNT_OF(single));
	free_each(notes->members, COUNT_OF(notes->members));
	free_each(notes->reports, notes->report_count);
	free_each(notes->asked, notes->asked_count);
	free(notes);
}

const Dmvx__Report *notes_report(const struct notes *notes, const char *id)
{
	for (unsigned i = 0; i < notes->report_count; i++)
		if (!id || !strncmp(notes->reports[i]->report->id, id, strlen(id)))
			return notes->reports[i]->report;
	return NULL;
}

const Dmvx__Report *notes_divergence(const struct notes *notes)
{
	for (unsigned i = 0; i < notes->report_count; i++)
		if (notes->reports[i]->report->divergence)
			return notes->reports[i]->report;
	return NULL;
}

static bool same_call(const Dmvx__Question *a, const Dmvx__Question *b)
{
	return a->name && b->name ? !strcmp(a->name, b->name) : a->number == b->number;
}

static bool same_arguments(const Dmvx__Question *a, const Dmvx__Question *b)
{
	return a->n_arguments == b->n_arguments && a->n_arguments &&
	       !memcmp(a->arguments, b->arguments, a->n_arguments * sizeof(u32));
}

/* Unused registers differ between layouts, so the same call with other arguments will do. */
void notes_answer(const struct notes *notes, const Dmvx__Question *question, Dmvx__Answer *answer)
{
	for (unsigned i = 0; i < notes->asked_count; i++) {
		const Dmvx__Asked *asked = notes->asked[i]->asked;

		if (!same_call(asked->question, question))
			continue;
		answer->has_error = asked->has_error;
		answer->error = asked->error;
		if (same_arguments(asked->question, question))
			return;
	}
}
