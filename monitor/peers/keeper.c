#include "monitor/peers/keeper.h"

#include <errno.h>
#include <unistd.h>

#include "connector/link/deadline.h"

static struct {
	ev_io io;
	pid_t asker; /* A local follower starts as a copy of this process, and has no keeper. */
	u32 patience_ms, asked;
	bool keeping, said_goodbye;
	void (*gone)(void);
} line;

void keeper_attach(int channel, u32 patience_ms)
{
	line.asker = getpid();
	line.patience_ms = patience_ms;
	ev_io_init(&line.io, NULL, channel, EV_READ);
}

bool keeper_is_there(void)
{
	return line.asker && line.asker == getpid() && !line.said_goodbye;
}

bool keeper_has_left(void)
{
	return line.said_goodbye;
}

bool keeper_is_keeping(void)
{
	return line.keeping;
}

static bool receive(struct letter *letter)
{
	if (!letter_receive(line.io.fd, letter))
		return false;
	line.keeping = letter->keeping;
	line.said_goodbye |= letter->kind == LETTER_GOODBYE;
	return true;
}

static void on_letter(struct ev_loop *loop, ev_io *io, int events)
{
	AUTO_LETTER struct letter letter = { 0 };

	(void)events;
	if (receive(&letter) || errno)
		return;
	ev_io_stop(loop, io);
	line.asker = 0;
	if (!line.said_goodbye)
		line.gone();
}

void keeper_watch(struct ev_loop *loop, void (*gone)(void))
{
	line.gone = gone;
	ev_set_cb(&line.io, on_letter);
	if (keeper_is_there())
		ev_io_start(loop, &line.io);
}

bool keeper_ask(struct letter question, struct letter *reply)
{
	struct pollfd watched = { .fd = line.io.fd, .events = POLLIN };
	u64 deadline = now_ms() + line.patience_ms;

	question.number = ++line.asked;
	*reply = (struct letter){ 0 };
	if (!keeper_is_there() || !letter_send(line.io.fd, &question))
		return false;
	while (poll_until(&watched, 1, deadline) && receive(reply)) {
		if (reply->kind == LETTER_REPLY && reply->number == question.number)
			return true;
		letter_free(reply);
	}
	return false;
}

bool keeper_tell(struct letter question)
{
	AUTO_LETTER struct letter reply = { 0 };

	return keeper_ask(question, &reply);
}
