/*
 * The file that --record writes and dmvx replay reads. Numbers are little-endian.
 *
 * After the file's header come chunks. Each has a header and one zstd frame with a checksum, and
 * belongs to one of two tracks. Put end to end, the contents of a track's chunks are a series of
 * clips, each a header and then "size" bytes. So the notes can be read without unpacking the
 * streams, and a file that is cut anywhere is good up to its last whole chunk.
 *
 * Every later release must replay this version. Rows may be added and reordered freely, since a
 * recording names them. A change to what a record holds (proto/record.h), or to which calls have a
 * record, needs a new RECORDING_VERSION and a step in replay/feed.c that converts the old records.
 */
#pragma once

#include "base/types.h"

#define RECORDING_MAGIC "dmvx-record\n"
#define RECORDING_VERSION 1

struct recording_header {
	char magic[sizeof(RECORDING_MAGIC) - 1];
	u32 version;
};

enum track {
	TRACK_NOTES,
	TRACK_STREAMS,
	TRACK_COUNT,
};

/* The most that a chunk holds once unpacked, and the most that it takes in the file. */
#define CHUNK_SIZE_MAX (256 * KIB)
#define CHUNK_PACKED_MAX (CHUNK_SIZE_MAX + 4 * KIB)

struct chunk_header {
	u32 track;
	u32 size;
};

enum clip_kind {
	CLIP_NOTE = 1, /* A Note of proto/recording.proto. */
	CLIP_RECORDS,  /* The next bytes of a stream, after which its kept ring ends at "kept". */
	CLIP_READ,     /* What a local read gave, which lay at "kept" in the stream's kept ring. */
	CLIP_REREAD,   /* The same with no bytes: they are those of the last read on that shelf. */
};

#define CLIP_SIZE_MAX (16 * MIB)

/* A server reads the same few files again and again, so the reader keeps that many reads. */
#define SHELF_COUNT 2048
#define SHELF_SIZE_MAX (128 * KIB)
#define NO_SHELF SHELF_COUNT

struct clip {
	u32 kind;
	u32 size;
	u32 stream;
	u32 shelf;
	u64 kept;
};
