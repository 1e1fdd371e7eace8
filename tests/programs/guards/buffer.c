/* A variant can write all of its communication buffer, and gains nothing by it. */
#include "proto/record.h"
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

/* Its monitor must not go round the ring for ever, taking each for the leader's. */
CASE(endless_confirmations, TAMPERS, .ends = true)
{
	volatile struct control *control = find_control();
	u8 *ring = (u8 *)find_window() + WINDOW_RING;
	const struct record forged = { .size = sizeof(forged), .type = RECORD_CONFIRM };

	/* Once the record of the leader's sleep has come, the connector writes nothing more. */
	FAILS(rmdir("absent"), ENOENT);
	if (is_leader())
		sleep_forever();
	while (control->cursors.head == control->cursors.tail)
		;
	for (u64 at = 0; at < RING_SIZE; at += sizeof(forged))
		memcpy(ring + (control->cursors.tail + at) % RING_SIZE, &forged, sizeof(forged));
	control->cursors.head = control->cursors.tail - 1;
	take_effect();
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

#define TIMES_OUT \
	.monitored_only = true, .kind = "timeout", .options = "--set failure.timeout=400ms"

/* The variants part right after a lockstep call, so the leader's next records are all there is. */
static bool part_as_leader(void)
{
	FAILS(rmdir("absent"), ENOENT);
	return is_leader();
}

CASE(followers_loop_posing_as_call, TIMES_OUT)
{
	volatile struct slot *slot = (void *)(find_window() + WINDOW_SLOTS);

	if (part_as_leader())
		take_effect();
	slot->in_call = true;
	spin_forever();
}

/* In the next two the follower's ring looks empty, as if it were waiting for the leader. */
CASE(skipped_entry, TIMES_OUT)
{
	volatile struct cursors *cursors = &find_control()->cursors;

	if (part_as_leader())
		take_effect();
	for (;;)
		cursors->tail = cursors->head;
}

/* The leader gets to no lockstep call: it waits for room. */
CASE(hidden_records, TIMES_OUT)
{
	static char block[KIBIBYTES(64)];
	volatile struct cursors *cursors = &find_control()->cursors;
	int zero = OK(open("/dev/zero", O_RDONLY));

	if (part_as_leader())
		for (;;)
			OK(read(zero, block, sizeof(block)));
	for (;;)
		cursors->head = cursors->tail;
}

#define TIMES_OUT_OR_TAMPERS \
	.monitored_only = true, .kind = "tamper|timeout", .options = "--set failure.timeout=400ms"

/* It looks like progress, and by then no record comes that would make the connector look. */
CASE(creeping_tail, TIMES_OUT_OR_TAMPERS)
{
	volatile struct cursors *cursors = &find_control()->cursors;

	if (part_as_leader())
		take_effect();
	for (long step = 0; step < 200000000; step++)
		cursors->tail = cursors->head;
	for (;;)
		cursors->tail++;
}

static void join_later(void)
{
	nap(500);
	map(PAGE, MAP_SHARED, OK(open("data", O_RDWR)));
	take_effect();
}

static void take_effect_later(void)
{
	nap(500);
	take_effect();
}

/* The leader sleeps in a call that needs no agreement. Only a follower returns. */
static void part_beside(void (*child)(void))
{
	int data = make_file("data", "text");

	start_child(child);
	map(PAGE, MAP_SHARED, data);
	if (part_as_leader())
		sleep(1000);
}

CASE(loop_during_join, TIMES_OUT)
{
	part_beside(join_later);
	spin_forever();
}

CASE(hidden_records_during_join, TIMES_OUT)
{
	volatile struct cursors *cursors = &find_control()->cursors;

	part_beside(join_later);
	for (;;)
		cursors->head = cursors->tail;
}

/* The leader has its acknowledgement, but the follower's monitor sees a stream that lags. */
static void acknowledge_and_rewind(void (*child)(void))
{
	volatile struct cursors *cursors = &find_control()->cursors;

	part_beside(child);
	u64 start = cursors->tail;

	while (cursors->head == start)
		;
	for (long step = 0; step < 100000000; step++)
		cursors->tail = cursors->head;
	cursors->tail = start;
	cursors->head = start;
	spin_forever();
}

CASE(rewound_during_join, TIMES_OUT_OR_TAMPERS)
{
	acknowledge_and_rewind(join_later);
}

/* The child's lockstep call waits until its parent's stream has been checked. */
CASE(rewound_before_others_call, TIMES_OUT_OR_TAMPERS)
{
	acknowledge_and_rewind(take_effect_later);
}

CASE(hidden_records_after_exec, TIMES_OUT)
{
	char *program;

	OK(asprintf(&program, "%s-hider", realpath("/proc/self/exe", NULL)));
	OK(execl(program, program, NULL));
}
