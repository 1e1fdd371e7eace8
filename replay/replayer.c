#include "replay/replayer.h"

#include "base/order.h"
#include "monitor/run/onlookers.h"
#include "monitor/tasks/group.h"

static struct board *board;
static bool debugs;

static void tick(struct ev_loop *loop, ev_timer *timer, int events)
{
	static u64 before;
	bool busy = false;
	u64 sum = 0;

	(void)events;
	FOR_EACH_GROUP (group) {
		busy |= group_busy_task(group) != NULL;
		sum += group->stream + group_position(group);
	}
	store_release(&board->idle_ticks, busy || sum != before ? 0 : board->idle_ticks + 1);
	before = sum;
	if (debugs)
		debugger_tick();
	ev_timer_again(loop, timer);
}

static void start(struct ev_loop *loop)
{
	static ev_timer timer;

	ev_timer_init(&timer, tick, 0, TICK_MS / 1000.0);
	ev_timer_again(loop, &timer);
}

pid_t replayer_start(struct link *link, u32 variant, const u8 *seed, struct board *shared,
		     const struct debug_target *target)
{
	pid_t pid = fork();

	if (pid)
		return pid;
	board = shared;
	debugs = target;
	if (debugs)
		debugger_prepare(target, board);
	monitor_replay(link,
		       &(struct replayer){ variant, seed, start, debugs ? debugger_diverged : NULL,
					   debugs ? debugger_resume : NULL });
}
