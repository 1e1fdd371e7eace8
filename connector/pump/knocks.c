#include "connector/pump/knocks.h"

#include <errno.h>
#include <linux/futex.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/order.h"
#include "connector/pump/role.h"

#define STACK_SIZE MIB

/* Each change of the list wakes the thread, so busy streams do not push each other out. */
#define UNUSED_SECONDS 1.0

static struct {
	bool running;
	sem_t started;
	ev_async wake;
	pthread_mutex_t lock; /* Over all of the connector. The loop lets go while it waits. */
	struct stream *streams[KNOCKERS_MAX];
	unsigned count;
	u32 admissions; /* A futex, so that the thread sees the list grow. */
} door = { .lock = PTHREAD_MUTEX_INITIALIZER };

static struct futex_waitv until_changed(const u32 *word)
{
	return (struct futex_waitv){ .val = load_acquire(word),
				     .uaddr = (u64)word,
				     .flags = FUTEX_32 };
}

static bool take_knocks(struct stream *stream)
{
	u32 before = stream->knocks;

	stream->knocks = load_acquire(&stream->cursors->knocks);
	if (stream->knocks == before)
		return false;
	stream->knocked_at = ev_now(pump.loop);
	return true;
}

static void answer(struct stream *stream)
{
	if (take_knocks(stream) && stream_moves(stream) && !pump.ending)
		pump.role->flush(stream);
}

static unsigned list_futexes(struct futex_waitv futexes[KNOCKERS_MAX + 1])
{
	unsigned count = 0;

	for (; count < door.count; count++)
		futexes[count] = until_changed(&door.streams[count]->cursors->knocks);
	futexes[count++] = until_changed(&door.admissions);
	return count;
}

/*
 * The words are read before the knocks are answered, so a later knock ends the wait. A buffer that
 * is unmapped meanwhile only makes the wait fail.
 */
static void *listen_for_knocks(void *unused)
{
	struct futex_waitv futexes[KNOCKERS_MAX + 1];

	sem_post(&door.started);
	for (;;) {
		pthread_mutex_lock(&door.lock);
		unsigned count = list_futexes(futexes);

		ev_now_update(pump.loop);
		for (unsigned i = 0; i < door.count; i++)
			answer(door.streams[i]);
		if (!pump_send_queued())
			ev_async_send(pump.loop, &door.wake);
		pthread_mutex_unlock(&door.lock);
		syscall(SYS_futex_waitv, futexes, count, 0, NULL, 0);
	}
	return unused;
}

/* A pass of the loop is all that is needed: it then watches whatever the thread has started. */
static void on_wake(struct ev_loop *loop, ev_async *watcher, int events)
{
	(void)loop, (void)watcher, (void)events;
}

static void lock_loop(struct ev_loop *loop)
{
	(void)loop;
	pthread_mutex_lock(&door.lock);
}

static void unlock_loop(struct ev_loop *loop)
{
	(void)loop;
	pthread_mutex_unlock(&door.lock);
}

/* An inherited seccomp filter may refuse the call. The kernel itself refuses an empty list. */
static bool can_wait_for_many(void)
{
	return syscall(SYS_futex_waitv, NULL, 0, 0, NULL, 0) && errno == EINVAL;
}

void knocks_start(void)
{
	pthread_attr_t attributes;
	pthread_t thread;

	ev_async_init(&door.wake, on_wake);
	ev_async_start(pump.loop, &door.wake);
	lock_loop(pump.loop);
	ev_set_loop_release_cb(pump.loop, unlock_loop, lock_loop);
	sem_init(&door.started, 0, 0);
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, STACK_SIZE);
	door.running = can_wait_for_many() &&
		       !pthread_create(&thread, &attributes, listen_for_knocks, NULL);
	pthread_attr_destroy(&attributes);
	/* libc starts a thread with calls that the filter will refuse. */
	while (door.running && sem_wait(&door.started))
		;
}

static unsigned place_of(const struct stream *stream)
{
	unsigned place = 0;

	while (place < door.count && door.streams[place] != stream)
		place++;
	return place;
}

void knocks_forget(struct stream *stream)
{
	unsigned place = place_of(stream);

	if (place == door.count)
		return;
	door.streams[place] = door.streams[--door.count];
	/* A variant that still saw the flag set had added its knock before, so it is found here. */
	shared_swap(&stream->cursors->listens, 0);
	answer(stream);
}

static bool make_room(void)
{
	for (unsigned i = 0; door.count == KNOCKERS_MAX && i < KNOCKERS_MAX; i++)
		if (ev_now(pump.loop) - door.streams[i]->knocked_at > UNUSED_SECONDS)
			knocks_forget(door.streams[i]);
	return door.count < KNOCKERS_MAX;
}

void knocks_admit(struct stream *stream)
{
	if (!door.running || !take_knocks(stream) || place_of(stream) < door.count || !make_room())
		return;
	door.streams[door.count++] = stream;
	shared_add(&door.admissions, 1);
	syscall(SYS_futex, &door.admissions, FUTEX_WAKE, 1, NULL, NULL, 0);
	store_release(&stream->cursors->listens, 1);
}
