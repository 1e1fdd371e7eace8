/*
 * Prediction. The kernel gives out the lowest free descriptor, and setting an option succeeds, so
 * every variant can tell those results for itself. A record leaves out a result that was foreseen.
 */
#include "engine/arguments.h"
#include "engine/host.h"

#define WORD_BITS 64
#define WORDS_AT_ONCE 8
#define RETRIES 3
#define HIGHEST_AT (WINDOW_OPEN + FILES_MAX / 8)

static u64 word_address(const struct call *call, u32 fd)
{
	return call->seat->window + WINDOW_OPEN + fd / WORD_BITS * sizeof(u64);
}

/* The highest descriptor that there has been. Unlike the file map, all variants agree on it. */
u32 predict_highest(struct call *call)
{
	u32 highest = 0;

	host_read(call, &highest, call->seat->window + HIGHEST_AT, sizeof(highest));
	return (u32)smaller(highest, FILES_MAX - 1);
}

static void raise_highest(struct call *call, u32 fd)
{
	if (fd < FILES_MAX && fd > predict_highest(call))
		host_write(call, call->seat->window + HIGHEST_AT, &fd, sizeof(fd));
}

void predict_note(struct call *call, u64 fd, bool open)
{
	u64 word, bit = 1UL << (u32)fd % WORD_BITS;

	if ((u32)fd >= FILES_MAX || call->seat->slot->borrowed || (open && !file_use(call, fd)) ||
	    !host_read(call, &word, word_address(call, (u32)fd), sizeof(word)))
		return;
	if (open)
		raise_highest(call, (u32)fd);
	word = open ? word | bit : word & ~bit;
	host_write(call, word_address(call, (u32)fd), &word, sizeof(word));
}

static s64 lowest_free(struct call *call)
{
	u64 words[WORDS_AT_ONCE];

	for (u32 fd = 0;
	     fd < FILES_MAX && host_read(call, words, word_address(call, fd), sizeof(words));)
		for (unsigned i = 0; i < WORDS_AT_ONCE; i++, fd += WORD_BITS)
			if (~words[i])
				return fd + (u32)__builtin_ctzl(~words[i]);
	return FILES_MAX;
}

s64 predict_result(struct call *call)
{
	return call->row->flags & ROW_NEW_FD ? lowest_free(call) : 0;
}

/* With threads, a blocked call may have reserved a number. No descriptor is no prediction. */
static bool is_predicted(const struct call *call)
{
	if (!call->seat->plan->predicts || is_restart(call->result))
		return false;
	return call->row->hook == HOOK_SET_OPTION ||
	       ((call->row->hook == HOOK_ACCEPT || call->row->hook == HOOK_OPEN) &&
		call->result >= 0 && call->seat->control->tasks == 1);
}

/* The leader's. Only an option is set again: a connection, once accepted, cannot be put back. */
void predict_check(struct call *call)
{
	const struct plan *plan = call->seat->plan;

	if (call->result == NOT_EXECUTED || !is_predicted(call))
		return;
	for (unsigned i = 0; i < RETRIES && plan->on_mispredict == MISPREDICT_RETRY &&
			     call->row->hook == HOOK_SET_OPTION && call->result;
	     i++) {
		call->result = host_own_call(call, call->number, call->registers);
		call->seat->control->retries++;
	}
	if (call->result == predict_result(call)) {
		call->flags |= RECORD_PREDICTED;
		return;
	}
	call->seat->control->mispredictions++;
	if (plan->on_mispredict == MISPREDICT_STOP)
		host_nudge(call);
}

/* By whole words where it can, since a forged result may be a million. */
static void note_all_below(struct call *call, u64 end)
{
	static const u64 full = ~0UL;

	for (u64 fd = (u64)lowest_free(call); fd < end && !call->seat->slot->borrowed;) {
		if (fd % WORD_BITS || end - fd <= WORD_BITS) {
			predict_note(call, fd++, true);
		} else {
			host_write(call, word_address(call, (u32)fd), &full, sizeof(full));
			fd += WORD_BITS;
		}
	}
}

/* select() must see these too. The kernel numbers them upwards, so the last is the highest. */
static void note_passed(struct call *call, const struct msghdr *message)
{
	u64 from = (u64)message->msg_control;
	u64 size = smaller(message->msg_controllen, CONTROL_BYTES_MAX);
	struct cmsghdr header;
	u32 last;

	for (u64 at = 0; at < size && host_read(call, &header, from + at, sizeof(header)) &&
			 header.cmsg_len >= sizeof(header) && header.cmsg_len <= size - at;
	     at += CMSG_ALIGN(header.cmsg_len))
		if (header.cmsg_level == SOL_SOCKET && header.cmsg_type == SCM_RIGHTS &&
		    header.cmsg_len > sizeof(header) &&
		    host_read(call, &last, from + at + header.cmsg_len - sizeof(last),
			      sizeof(last)))
			raise_highest(call, last);
}

static void note_received(struct call *call)
{
	const struct arg *arg = &call->row->args[1];
	u64 count = arg->kind == ARG_MSG_OUT ? 1 : (u64)call->result;
	struct msghdr message;

	for (u64 i = 0; i < smaller(count, argument_messages(call, arg)) &&
			argument_message(call, argument(call, 1), i, &message);
	     i++)
		note_passed(call, &message);
}

/* Every variant's, after a call that succeeded. */
void predict_learn(struct call *call)
{
	s32 pair[2];

	/* All below what the kernel gave is in use, though some may have come by a route unseen. */
	if ((call->row->hook == HOOK_ACCEPT || call->row->hook == HOOK_OPEN) &&
	    call->seat->plan->predicts && !(call->flags & RECORD_PREDICTED) &&
	    call->seat->control->tasks == 1)
		note_all_below(call, smaller((u64)call->result, FILES_MAX));
	if (call->row->args[1].kind == ARG_MSG_OUT || call->row->args[1].kind == ARG_MMSG_OUT)
		note_received(call);
	if (call->row->flags & ROW_NEW_FD)
		predict_note(call, (u64)call->result, true);
	for (unsigned i = 0; i < CALL_ARGS && call->row->flags & ROW_NEW_PAIR; i++) {
		if (call->row->args[i].kind == ARG_STRUCT_OUT &&
		    host_read(call, pair, argument(call, i), sizeof(pair))) {
			predict_note(call, (u64)pair[0], true);
			predict_note(call, (u64)pair[1], true);
		}
	}
}
