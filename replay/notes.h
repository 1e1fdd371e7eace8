/* All that a recording holds beside its streams, checked and put in this release's terms. */
#pragma once

#include "connector/pump/shared.h"
#include "proto/recording.pb-c.h"
#include "recording/reader.h"

#define REPORTS_MAX 64
#define ASKED_MAX 4096
#define RECORDED_ROWS_MAX 65536

/* Each pointer is to a whole note, which has that part. */
struct notes {
	Dmvx__Note *origin, *hello, *begin, *last;
	Dmvx__Note *members[FOLLOWERS_MAX + 1];
	Dmvx__Note *reports[REPORTS_MAX];
	Dmvx__Note *asked[ASKED_MAX];
	unsigned report_count, asked_count;
	u16 rows[RECORDED_ROWS_MAX]; /* This release's number for each, or ROW_COUNT. */
	const char *damage;	     /* What is wrong with the file at "end", or NULL. */
	u64 end;
};

/* NULL unless they are enough to start a replay. */
struct notes *notes_read(int fd, struct error *error);
void notes_free(struct notes *notes);

/* The first whose id starts so, or with NULL the first of all. NULL if there is none. */
const Dmvx__Report *notes_report(const struct notes *notes, const char *id);
const Dmvx__Report *notes_divergence(const struct notes *notes);

/* Fills in the error that the leader's sandbox gave for that call, if it gave one. */
void notes_answer(const struct notes *notes, const Dmvx__Question *question, Dmvx__Answer *answer);
