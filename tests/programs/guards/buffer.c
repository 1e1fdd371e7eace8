/* A variant can write all of its communication buffer, and gains nothing by it. */
#include "tests/programs/guards/window.h"

static volatile struct control *find_control(void)
{
	return (void *)(find_window() + WINDOW_CONTROL);
}

static void make_hot_calls(void)
{
	for (int i = 0; i < HOT_CALLS; i++)
		getppid();
}

CASE(scribbled_cursors, TAMPERS)
{
	volatile struct control *control = find_control();

	make_hot_calls();
	if (is_leader())
		control->cursors.head += 16UL * RING_SIZE;
	take_effect();
}

/* ipmon finds its stack by this word. */
CASE(scribbled_turn, TAMPERS)
{
	volatile struct control *control = find_control();

	make_hot_calls();
	if (is_leader())
		control->turn = 1;
	make_hot_calls();
	take_effect();
}

/* The monitor needs no turn from the buffer to carry a call, so here the word does no harm. */
CASE(scribbled_turn_at_exit, .monitored_only = true, .status = 7)
{
	volatile struct control *control = find_control();

	if (is_leader())
		control->turn = 1;
	_exit(7);
}

CASE(loop_posing_as_call, .monitored_only = true, .kind = "timeout",
     .options = "--set failure.timeout=1s")
{
	volatile struct slot *slot = (void *)(find_window() + WINDOW_SLOTS);

	if (is_leader()) {
		slot->in_call = true;
		spin_forever();
	}
	take_effect();
}
