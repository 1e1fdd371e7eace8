#include "replay/player.h"

#include <poll.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/order.h"
#include "connector/link/traffic.h"
#include "proto/message.h"
#include "replay/order.h"
#include "replay/outcome.h"

#define BACKLOG_MAX MIB

/* A tear can leave one stream with a record that waits for another stream's lost one. */
#define STUCK_TICKS (5000 / TICK_MS)

/* The others need not wait for such a stream. */
#define GATE_TICKS (STUCK_TICKS / 2)

static void send_control(struct player *player, Dmvx__Control message)
{
	message.base = (ProtobufCMessage)PROTOBUF_C_MESSAGE_INIT(&dmvx__control__descriptor);
	dmvx__control__pack(&message, frame_add(link_outbox(player->link), FRAME_CONTROL, 0,
						dmvx__control__get_packed_size(&message)));
}

#define SEND(player, CASE, part, value) \
	send_control(player,            \
		     (Dmvx__Control){ .body_case = DMVX__CONTROL__BODY_##CASE, .part = (value) })

static void give_up(struct player *player, const char *subject, const char *reason)
{
	if (player->status != NO_STATUS)
		return;
	complain("cannot replay %s: %s%s", player->path, subject, reason);
	player->status = STATUS_CANNOT_START;
}

void player_greet(struct player *player, Dmvx__Hello *hello)
{
	SEND(player, HELLO, hello, hello);
}

static void serve_miss(struct player *player, const Dmvx__Miss *miss)
{
	const struct reel *reel = reel_find(&player->feed->reels, miss->stream);
	const u8 *bytes = reel ? reel_find_read(reel, miss->position, miss->size) : NULL;
	Dmvx__MissedBytes reply = DMVX__MISSED_BYTES__INIT;

	reply.stream = miss->stream;
	reply.data = (ProtobufCBinaryData){ miss->size, (u8 *)bytes };
	if (bytes)
		SEND(player, MISSED_BYTES, missed_bytes, &reply);
	else
		give_up(player, "", "it lacks the bytes of a file that the program read");
}

static void serve_question(struct player *player, const Dmvx__Question *question)
{
	Dmvx__Answer answer = DMVX__ANSWER__INIT;

	answer.stream = question->stream;
	notes_answer(player->feed->notes, question, &answer);
	SEND(player, ANSWER, answer, &answer);
}

/* A refusal is harmless if the call failed in the run too. Otherwise a divergence comes next. */
static void hear_verdict(struct player *player, const Dmvx__Verdict *verdict)
{
	if (!verdict->refusal && verdict->stream != player->refused_in)
		return;
	free(player->refusal);
	player->refusal = verdict->refusal ? must(strdup(verdict->refusal)) : NULL;
	player->refused_in = verdict->stream;
}

static void hear_divergence(struct player *player, const Dmvx__Divergence *divergence)
{
	player->alarmed = true;
	if (player->refusal && divergence->stream == player->refused_in && divergence->detail)
		give_up(player, "this host ", player->refusal);
	else if (!divergence->unexplained && player->status == NO_STATUS)
		player->status =
			outcome_diverged(player->feed->notes, divergence, player->feed->swap);
}

static void hear_checked(struct player *player, const Dmvx__Mark *mark)
{
	struct reel *reel = reel_find(&player->feed->reels, mark->stream);

	if (reel)
		reel->checked = mark->position;
}

static void hear(struct player *player, const Dmvx__Control *message)
{
	switch (message->body_case) {
	case DMVX__CONTROL__BODY_WELCOME:
		SEND(player, BEGIN, begin, player->feed->notes->begin->begin);
		break;
	case DMVX__CONTROL__BODY_MISS:
		serve_miss(player, message->miss);
		break;
	case DMVX__CONTROL__BODY_QUESTION:
		serve_question(player, message->question);
		break;
	case DMVX__CONTROL__BODY_VERDICT:
		hear_verdict(player, message->verdict);
		break;
	case DMVX__CONTROL__BODY_CHECKED:
		hear_checked(player, message->checked);
		break;
	case DMVX__CONTROL__BODY_DIVERGENCE:
		hear_divergence(player, message->divergence);
		break;
	case DMVX__CONTROL__BODY_FAILURE:
		give_up(player, "the replaying monitor ", message->failure->reason);
		break;
	default:
		break;
	}
}

static void receive(struct player *player)
{
	struct queue *inbox = link_inbox(player->link);
	struct frame frame;
	u64 count = 0;

	player->hung_up = link_pull(player->link, &count);
	for (; frame_peek(inbox, &frame); frame_consume(inbox, &frame)) {
		Dmvx__Control *message =
			frame.type == FRAME_CONTROL
				? dmvx__control__unpack(NULL, frame.size, frame.body)
				: NULL;

		if (message) {
			hear(player, message);
			dmvx__control__free_unpacked(message, NULL);
		} else if (frame.type != FRAME_ALIVE) {
			feed_hear(player->feed, &frame);
		}
	}
	if (player->hung_up && !load_acquire(&player->board->gdb_is_due))
		give_up(player, "", "the replaying monitor has died");
}

/* As a leader's does, this also makes the follower look at tasks that spin or must die. */
static void call_attention(struct player *player)
{
	Dmvx__Mark mark = DMVX__MARK__INIT;
	struct reel *reel;

	LIST_FOREACH (reel, &player->feed->reels.all, link) {
		if (reel->asked == reel->sent)
			continue;
		reel->asked = reel->sent;
		mark.stream = reel->stream;
		MESSAGE_SET(&mark, position, reel->sent);
		SEND(player, ATTENTION, attention, &mark);
	}
}

static void pause_at_input(struct player *player)
{
	struct board *board = player->board;

	if (!player->debugs) {
		complain("replayed up to the input that %s blames; add --gdb to look around there",
			 player->until->id);
		player->status = 0;
	} else if (load_acquire(&board->input_passed)) {
		feed_release(player->feed);
	} else {
		board->stream = player->feed->hold->stream;
		board->task = player->feed->held_task;
		store_release(&board->pause, PAUSE_AT_INPUT);
	}
}

/* Whether the follower has done all that it can with what it has been sent. */
static bool has_settled(const struct player *player)
{
	return load_acquire(&player->board->idle_ticks) >= STUCK_TICKS ||
	       (player->feed->state != FEED_FULL && feed_is_checked(player->feed));
}

static void conclude(struct player *player)
{
	const struct feed *feed = player->feed;

	if (feed->state == FEED_FAILED)
		give_up(player, "", feed->error.text);
	if (player->status != NO_STATUS || player->alarmed || feed->state == FEED_READING ||
	    !has_settled(player))
		return;
	if (feed->state == FEED_HELD) {
		pause_at_input(player);
		return;
	}
	player->status = outcome_at_end(feed);
}

void player_turn(struct player *player)
{
	struct pollfd link = { .fd = link_descriptor(player->link), .events = POLLIN };
	struct queue *outbox = link_outbox(player->link);

	if (load_acquire(&player->board->idle_ticks) >= GATE_TICKS)
		order_open_gates(&player->feed->reels);
	if (link_backlog(player->link) < BACKLOG_MAX)
		feed_turn(player->feed, outbox);
	call_attention(player);
	conclude(player);
	if (player->status != NO_STATUS)
		store_release(&player->board->pause, PAUSE_AT_END);
	link_push(player->link);
	link.events |=
		link_backlog(player->link) || player->feed->state == FEED_READING ? POLLOUT : 0;
	if (!poll(&link, 1, TICK_MS))
		frame_put(outbox, FRAME_ALIVE, 0, NULL, 0);
	receive(player);
}
