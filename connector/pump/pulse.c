#include "connector/pump/pulse.h"

#include <time.h>

#include "base/order.h"

static u64 processor_time(pid_t pid)
{
	struct timespec spent;
	clockid_t clock;

	if (!pid || clock_getcpuclockid(pid, &clock) || clock_gettime(clock, &spent))
		return 0;
	return (u64)spent.tv_sec * 1000000000 + (u64)spent.tv_nsec;
}

bool pulse_felt(struct pulse *pulse)
{
	u64 before = pulse->last;

	pulse->last = load_acquire(pulse->other_beats) + processor_time(pulse->other);
	return pulse->last != before;
}

static void on_tick(struct ev_loop *loop, ev_timer *timer, int events)
{
	struct pulse *pulse = (struct pulse *)timer;

	(void)events;
	ev_timer_again(loop, timer); /* Ticks that were slept through are not made up. */
	shared_add(pulse->own_beats, 1);
	pulse->still = pulse_felt(pulse) ? 0 : pulse->still + 1;
	if (pulse->still)
		pulse->missed(pulse, pulse->still);
}

void pulse_start(struct pulse *pulse, struct ev_loop *loop, u32 timeout_ms)
{
	ev_timer_stop(loop, &pulse->timer);
	ev_timer_init(&pulse->timer, on_tick, 0,
		      (double)larger(timeout_ms, 1) / 1000 / PULSE_TICKS);
	ev_timer_again(loop, &pulse->timer);
}
