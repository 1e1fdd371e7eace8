#include "connector/pump/polls.h"

#include <sys/timerfd.h>

#include "connector/link/deadline.h"
#include "connector/pump/role.h"

#define NEVER UINT64_MAX
#define US_PER_SECOND 1000000
#define REVIEW_US 1000

LIST_HEAD(stream_list, stream);

static struct stream_list timed;

/* It may ring when nothing is due, because cancelling a poll leaves it alone. */
static ev_io alarm_clock;
static u64 alarm_us = NEVER;

/* Setting it also clears a ring, so it is never read. */
static void set_alarm(u64 us)
{
	struct itimerspec when = { 0 };

	if (us != NEVER)
		when.it_value = (struct timespec){ (time_t)(us / US_PER_SECOND),
						   (long)(us % US_PER_SECOND * 1000) };
	timerfd_settime(alarm_clock.fd, TFD_TIMER_ABSTIME, &when, NULL);
	alarm_us = us;
}

void poll_cancel(struct stream *stream)
{
	if (stream->poll_us)
		LIST_REMOVE(stream, by_poll);
	stream->poll_us = 0;
}

static void poll_at(struct stream *stream, u64 us)
{
	poll_cancel(stream);
	stream->poll_us = us;
	LIST_INSERT_HEAD(&timed, stream, by_poll);
	if (us < alarm_us)
		set_alarm(us);
}

static u64 first_poll(void)
{
	const struct stream *stream;
	u64 first = NEVER;

	LIST_FOREACH (stream, &timed, by_poll)
		first = smaller(first, stream->poll_us);
	return first;
}

/* A poll that is put off again and again takes the alarm along, but not at each step. */
void poll_after(struct stream *stream, unsigned ms)
{
	static u64 reviewed_us;
	u64 now = now_us();

	poll_at(stream, now + ms * 1000UL);
	if (now - reviewed_us < REVIEW_US)
		return;
	reviewed_us = now;
	u64 first = first_poll();

	if (first != alarm_us)
		set_alarm(first);
}

/* Polls that fall on the same multiples share one wake-up, and their streams one batch. */
void poll_every(struct stream *stream, unsigned ms)
{
	u64 step_us = ms * 1000UL;

	poll_at(stream, (now_us() / step_us + 1) * step_us);
}

/* A poll may cancel any other, so those that are due wait on a list of their own. */
static void on_alarm(struct ev_loop *loop, ev_io *watcher, int events)
{
	struct stream_list due = LIST_HEAD_INITIALIZER(due);
	struct stream *stream, *next;
	u64 now = now_us();

	(void)loop, (void)watcher, (void)events;
	for (stream = LIST_FIRST(&timed); stream; stream = next) {
		next = LIST_NEXT(stream, by_poll);
		if (stream->poll_us > now)
			continue;
		LIST_REMOVE(stream, by_poll);
		LIST_INSERT_HEAD(&due, stream, by_poll);
	}
	while ((stream = LIST_FIRST(&due))) {
		poll_cancel(stream);
		pump.role->poll(stream);
	}
	set_alarm(first_poll());
}

bool polls_start(void)
{
	int fd = timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC);

	if (fd < 0)
		return false;
	alarm_us = NEVER;
	ev_io_init(&alarm_clock, on_alarm, fd, EV_READ);
	ev_io_start(pump.loop, &alarm_clock);
	return true;
}
