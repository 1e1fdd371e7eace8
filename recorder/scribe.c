/* The process that empties the spools into the file, so that nobody else waits for the disk. */
#include <errno.h>
#include <poll.h>
#include <sys/prctl.h>

#include "base/cleanup.h"
#include "base/descriptors.h"
#include "base/order.h"
#include "recorder/internal.h"

/* A host that fails loses this much, beside what its kernel had yet to write. */
#define REST_MS 100
#define BUSY_REST_MS 10

/* Kept back from the limit, for the last note. */
#define LAST_NOTE_ROOM KIB

/* Takes what the spool holds now, and returns how much that was. */
static u64 drain(struct recording_writer *file, enum track track, u64 head, u64 limit)
{
	struct spool *spool = &spools->of[track];
	u64 start = spool->tail;

	while (spool->tail < head && !load_acquire(&spools->cut)) {
		u64 at = spool->tail % SPOOL_SIZE;
		u64 size = smaller(smaller(head - spool->tail, SPOOL_SIZE - at), CHUNK_SIZE_MAX);
		int cause = recording_append(file, track, spool->bytes + at, size, limit);

		if (cause)
			spools_cut(cause);
		else
			store_release(&spool->tail, spool->tail + size);
	}
	return spool->tail - start;
}

/* The streams are of no use without the first notes, so notes always go first. */
static void copy_until_end(struct recording_writer *file, u64 limit, int socket)
{
	struct pollfd ending = { .fd = socket, .events = POLLIN };
	const u64 *notes = &spools->of[TRACK_NOTES].head,
		  *streams = &spools->of[TRACK_STREAMS].head;
	int rest_ms = BUSY_REST_MS;

	while (!load_acquire(&spools->cut) && poll(&ending, 1, rest_ms) <= 0) {
		u64 head = load_acquire(streams);

		drain(file, TRACK_NOTES, load_acquire(notes), limit);
		rest_ms = drain(file, TRACK_STREAMS, head, limit) > MIB ? BUSY_REST_MS : REST_MS;
	}
	drain(file, TRACK_NOTES, load_acquire(notes), limit);
	drain(file, TRACK_STREAMS, load_acquire(streams), limit);
}

static void append_note(struct recording_writer *file, const Dmvx__Note *note)
{
	size_t size;
	AUTO_FREE u8 *clip = note_pack(note, &size);
	int cause = recording_append(file, TRACK_NOTES, clip, size, UINT64_MAX);

	if (cause)
		spools_cut(cause);
}

/* Waits for the run's status. If the monitor was killed there is none, and no program either. */
static void append_last_note(struct recording_writer *file, int socket)
{
	const struct spool *notes = &spools->of[TRACK_NOTES];
	ProtobufCBinaryData seeds[COUNT_OF(spools->seeds)];
	Dmvx__Note note = DMVX__NOTE__INIT;
	bool has_status = TEMP_FAILURE_RETRY(read(socket, &note.wait_status, sizeof(int))) > 0;
	int cause = load_acquire(&spools->cut);

	for (note.seeds = seeds; note.n_seeds < COUNT_OF(seeds); note.n_seeds++)
		seeds[note.n_seeds] =
			(ProtobufCBinaryData){ SEED_SIZE, spools->seeds[note.n_seeds].bytes };
	if (cause || !has_status)
		note.cut = cause ? (char *)cut_text(cause) : "its monitor was killed";
	else
		note.has_wait_status = true;
	/* Nothing can follow half a note. */
	if (notes->tail == load_acquire(&notes->head))
		append_note(file, &note);
}

void scribe_run(struct recording_writer *file, u64 limit, int socket)
{
	keep_descriptors((int[]){ file->fd, socket }, 2);
	prctl(PR_SET_NAME, "dmvx-recorder");
	if (chdir("/"))
		_exit(1);
	copy_until_end(file, limit - LAST_NOTE_ROOM, socket);
	append_last_note(file, socket);
	_exit(0);
}
