/*
 * The file map and the token table: what the engine remembers of a process's descriptors and
 * registrations. Both lie in the process's private part of the window.
 */
#pragma once

#include "base/types.h"

struct call;

/* Descriptors above this have no entry, and their reads and writes go to the monitor. */
#define FILES_MAX (1U << 20)

enum file_flag {
	FILE_KNOWN = 1 << 0, /* The monitor or the call that made it has said what it is. */
	FILE_SOCKET = 1 << 1,
	FILE_LOCAL = 1 << 2,
	FILE_PRIVATE = 1 << 3, /* Each monitor answers for it, from the text that "offset" names. */
	FILE_UNCHECKED = 1 << 4,
	FILE_MAPPED = 1 << 5,
	FILE_REAL = 1 << 6, /* A follower has its own copy open. */
	FILE_MIRROR = 1 << 7,
	FILE_OUTWARD = 1 << 15, /* What is written to it reaches no other process of the run. */
	FILE_QUICK = 1 << 8,	/* A regular file, or a socket that does not block. */
	/* The leader's. Neither is ever FILE_KNOWN, so that its monitor carries every read. */
	FILE_ADDRESSES = 1 << 10,  /* A file in /proc that holds addresses. */
	FILE_SIGNALS = 1 << 11,	   /* A signalfd. */
	FILE_SOLE = 1 << 12,	   /* See epoll_is_sole(). */
	FILE_EXPOSED = 1 << 13,	   /* It has been mapped shared and writable. */
	FILE_MAYBE_CODE = 1 << 14, /* Never FILE_KNOWN: see monitor/calls/written.c. */
};

/* The bits from here on hold the control page's file_epoch, as it was when the monitor looked. */
#define FILE_EPOCH_SHIFT 16

struct file {
	u32 flags;
	union {
		s32 real; /* A follower's. */
		/* The leader's. */
		struct {
			u16 duct;    /* That it reads from, if it is one of the run's channels. */
			u16 sole_at; /* See file_offset_is_exact(). */
		};
	};
	u64 offset; /* Of a local file, as far as the leader's own reads and seeks tell. */
};

struct file file_get(struct call *call, u64 fd);
void file_set(struct call *call, u64 fd, const struct file *file);

/* Clears the entry, and closes a follower's own copy. */
void file_forget(struct call *call, u64 fd);

/* Counts the descriptor among those used. False if it can have no entry. */
bool file_use(struct call *call, u64 fd);

/* One more than the highest descriptor that was ever used. */
u32 files_used(struct call *call);

/* The address of an entry, in the variant. */
u64 file_address(u64 window, u32 fd);

/*
 * Whether the entry's offset is the kernel's. That is so if the descriptor's "sole_at" is still
 * the mark, since then nothing has been duplicated or forked, and no other descriptor shares it.
 */
bool file_offset_is_exact(struct call *call);
u16 file_sole_mark(struct call *call);

/* Opens the call's path without following links, read-only, as the gate allows it. */
s64 file_open_local(struct call *call, u64 flags);
bool file_can_open_local(u64 flags);

/*
 * The kernel hands some of the program's words back to it later: epoll data, a timer's value. They
 * may be pointers, so the kernel and the records get a token, and each variant keeps its own word.
 */
#define TOKEN_EPOLL(epoll, fd, generation)                                    \
	((u64)((u32)(epoll) + 1) << 32 | (u64)(generation) << TOKEN_FD_BITS | \
	 (u32)(fd) % (1U << TOKEN_FD_BITS))
#define TOKEN_FD_BITS 22
#define TOKEN_TIMER(id) (0xffffffffULL << 32 | (u32)(id))

bool token_save(struct call *call, u64 token, u64 word);
bool token_find(struct call *call, u64 token, u64 *word);
void token_retire_timer(struct call *call, u64 id);

/*
 * A registration can outlive its descriptor's number, if the file has a duplicate. So after each
 * call that can make one, new tokens get another generation. The monitor uses those from this
 * number up.
 */
#define GENERATIONS 256

void epoll_note_duplicates(struct call *call);

/* For an epoll_ctl: the token that the kernel is given, and keeping the word once it has that. */
u64 epoll_token(struct call *call);
void epoll_keep_word(struct call *call);

/* Whether no other process is known to hold the instance. Each call that duplicates raises doubt.
 */
bool epoll_is_sole(struct call *call);
void epoll_note_sole(struct call *call, u64 fd);

/* The same for a socket that the process made or accepted. Its entry's "offset" holds the mark. */
u64 socket_mark_new(struct call *call);
bool socket_is_sole(struct call *call);
