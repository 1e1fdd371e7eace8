/*
 * The engine turns a call into a record, and checks and replays one. It is freestanding and is
 * compiled into both ipmon and the monitor, which supply the functions of engine/host.h.
 */
#pragma once

#include "engine/channel.h"
#include "engine/files.h"
#include "proto/group.h"
#include "proto/plan.h"
#include "proto/record.h"
#include "proto/wire.h"

/* The kernel's own results for an interrupted call. Records hold them; the program sees none. */
#define ERESTARTSYS 512
#define ERESTARTNOINTR 513
#define ERESTARTNOHAND 514
#define ERESTART_RESTARTBLOCK 516

/* No kernel returns this: the call was not made, and must be carried another way. */
#define NOT_EXECUTED INT64_MIN

#define DIGEST_SIZE 16
#define KEPT_MAX (KEPT_SIZE / 2UL)

/* A task's part of the buffer, as the side that runs the engine has it mapped. */
struct seat {
	const struct plan *plan;
	struct control *control;
	u8 *ring, *kept;
	u64 window; /* In the variant's address space. */
	u32 task;
	struct slot *slot;
};

struct call {
	const struct seat *seat;
	s64 number; /* What the kernel is given. */
	u64 registers[CALL_ARGS];
	struct decoded decoded;
	const struct row *row;
	s64 result;
	u8 flags;	  /* Its record's. */
	struct file file; /* Argument 0's, for the rows that need it. */
	struct passage passage;

	/* Found out while the entry is encoded. */
	struct writer entry;
	u64 bulk; /* Room for what grows with the result, at "scale" record bytes for each unit. */
	u64 scale;
	u64 extra;     /* Room for all other outputs. */
	u64 name_room; /* What the program gave for an address or an option. */
	u64 word;      /* The program's own epoll data, or the signals whose masking it changes. */
	u64 mask;      /* The signal mask during the call. */
	const u8 *name_rooms; /* In the entry: the room that each message gave for an address. */
	const struct back_end *back_end; /* The one that it connects to, if it is listed. */
	bool discards; /* It receives bytes without storing them. Only the leader knows. */
	bool has_mask, passes_rights, in_local_tree;
};

enum outcome {
	OUTCOME_SAME,
	OUTCOME_OTHER_CALL,
	OUTCOME_OTHER_ARGUMENT,
	OUTCOME_OTHER_DATA,
	OUTCOME_UNFIT, /* The results do not fit this call's arguments. */
	OUTCOME_MISS,  /* The follower's copy of a local file differs. */
};

/* A data section, parsed. With a digest, "bytes" is NULL. */
struct data {
	u64 size;
	const u8 *bytes, *digest;
	s64 kept_position; /* Negative if it was too long to keep. */
};

static inline bool is_error(s64 result)
{
	return result < 0 && result > -4096;
}

static inline bool is_restart(s64 result)
{
	return result <= -ERESTARTSYS && result >= -ERESTART_RESTARTBLOCK;
}

static inline u64 argument(const struct call *call, unsigned index)
{
	return call->decoded.args[index];
}

/* call.c: what both variants do. */
void call_begin(struct call *call, const struct seat *seat, s64 number,
		const u64 registers[CALL_ARGS]);
void call_redirect(struct call *call, unsigned index, u64 value);
bool call_reads_file(const struct call *call);
bool call_puts_out(const struct call *call);
bool call_needs_file(const struct call *call);
bool call_is_quick(const struct call *call);
bool call_reads_private_file(const struct call *call);
void call_finish(struct call *call);

/* entry.c. Fails only if there is too little room. */
bool entry_encode(struct call *call, u8 *space, size_t room);

/* data.c */
bool data_is_compared(const struct call *call);
struct data data_offered(struct call *call);
struct data data_taken(struct call *call);
void data_put(struct call *call, struct writer *out, const struct data *data);
struct data data_get(struct reader *in, bool whole);
bool data_matches(const struct data *theirs, const struct data *own, u64 secret);
u8 *data_space(struct call *call, u64 size);
void data_release(struct call *call, const struct data *data);

/* result.c */
void result_put(struct call *call, struct writer *out);
void result_put_guided(struct call *call, struct writer *out); /* And a guide, if one is due. */
bool result_replay(struct call *call, struct reader *in);

/* siginfo.c */
void siginfo_export(struct call *call, void *siginfo);
void siginfo_import(struct call *call, void *siginfo);

/* lead.c */
enum route lead_route(struct call *call);
bool lead_connects(const struct call *call); /* For a send: whether it opens a connection too. */
void lead_execute(struct call *call);
void lead_prepare(struct call *call);
u64 lead_record_room(struct call *call);
void lead_record(struct call *call, struct writer *out, enum record_type type);
void record_seal(const struct call *call, struct writer *out, enum record_type type, u64 entry_size,
		 u64 annex_size);

/* follow.c. "body" starts after the header. */
enum outcome follow_check(struct call *call, const struct record *record, struct reader *body,
			  struct data *theirs);
enum outcome follow_replay(struct call *call, const struct record *record, struct reader *body,
			   struct data *wanted);
void follow_remember(const struct call *call);

/* held.c */
bool held_can_queue(struct call *call);
s64 held_queue(struct call *call);
void held_before(struct call *call);
void held_prompt(struct call *call);
void held_send(struct call *call);

/* predict.c */
void predict_note(struct call *call, u64 fd, bool open);
u32 predict_highest(struct call *call);
s64 predict_result(struct call *call);
void predict_check(struct call *call);
void predict_learn(struct call *call);

/* stream.c. Those that return a bool or a pointer give up if the task dies. */
u8 *stream_reserve(struct call *call, u64 size);
void stream_commit(struct call *call, u64 size);
void stream_prompt(struct call *call);
bool stream_await_cursor(struct call *call, const u64 *cursor, u64 seen);
u8 *kept_reserve(struct call *call, u64 size);
void kept_commit(struct call *call, u64 size);
bool stream_await(struct call *call, struct record *record);
const u8 *stream_peek(struct call *call, u64 size);
void stream_consume(struct call *call, u64 size);

/* turn.c */
u64 turn_of(const struct seat *seat, u32 task);
void turn_give(struct call *call, u32 task);
bool turn_await(struct call *call);
void turn_ring(struct slot *slot);
bool turn_ask(struct call *call);
void turn_withdraw(const struct seat *seat);
bool turn_take(struct call *call);
void turn_release(struct call *call);
void turn_pass(struct call *call);
bool turn_is_wanted(const struct control *control);

/* digest.c */
void digest_compute(u8 digest[DIGEST_SIZE], const void *bytes, size_t size, u64 secret);
