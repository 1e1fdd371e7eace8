/* What the three processes of a recording share. */
#pragma once

#include "connector/pump/tap.h"
#include "connector/pump/shared.h"
#include "monitor/image/seed.h"
#include "proto/recording.pb-c.h"
#include "recording/writer.h"

#define SPOOL_SIZE (16 * MIB)

/* A ring with one producer, which the scribe empties. Positions never wrap. */
struct spool {
	_Alignas(64) u64 head;
	_Alignas(64) u64 tail;
	u8 bytes[SPOOL_SIZE];
};

/* Beside an errno, why a recording can end before its run. */
enum {
	CUT_BY_LAG = -1,
	CUT_BY_DEATH = -2,
};

/* One anonymous mapping, made before the connector and the scribe are forked. */
extern struct spools {
	int cut; /* 0 while it goes on. The first cause stays. */
	u32 patience_ms;
	/* The program may be able to read the file, so these are written only once it has ended. */
	struct seed seeds[FOLLOWERS_MAX + 1];
	struct spool of[TRACK_COUNT];
} * spools;

/* spool.c */
void spools_cut(int cause);
const char *cut_text(int cause);

/* Waits for room, but cuts the recording if the scribe makes none for too long. */
void spool_put(enum track track, const void *bytes, size_t size);

/* Returns the note as a clip, for the caller to free. */
u8 *note_pack(const Dmvx__Note *note, size_t *size);

/* streams.c: the connector's part. */
void streams_tap(const struct tapped *tapped);

/* scribe.c. It ends when the run's status comes through the socket, or the socket is closed. */
_Noreturn void scribe_run(struct recording_writer *file, u64 limit, int socket);
