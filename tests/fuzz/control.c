/*
 * The control-message readers. The input is what peers send to a leader or to a follower. It goes
 * through the connector's framing and streams, and each message on to the monitor.
 */
#include "tests/fuzz/invent.h"
#include "tests/fuzz/link.h"
#include "tests/fuzz/mock.h"

#define STEPS_MAX 64
#define BODY_SIZE_MAX (16 * KIB)

/* What the monitor is doing when the first message comes. */
enum scene {
	IS_FOLLOWER = 1 << 0,
	IS_STARTING = 1 << 1,
	AWAITS_ANSWER = 1 << 2,
	IS_IN_CALL = 1 << 3,
	HAS_NO_TASK = 1 << 4,
};

void await_message(void)
{
	variant_end();
}

/* The rest would seize the variant. */
void __wrap_start_begun(const Dmvx__Begin *begin)
{
	hosts_adopt(begin);
}

static void set_scene(void *argument)
{
	u8 scene = *(u8 *)argument;
	struct task *task = acting->task;
	struct group *group = task->process->group;

	peer_list.live = run.role->follower ? 1 : 3;
	images.started = !(scene & IS_STARTING);
	task->tracee.at_call = task->seat.slot->in_call = scene & IS_IN_CALL;
	if (scene & IS_STARTING && run.role->follower) {
		free(run.plan);
		run.plan = NULL;
		run.policy = NULL;
		process_destroy(task->process);
		group_destroy(group);
	} else if (scene & HAS_NO_TASK) {
		group_leave(task, true);
		process_destroy(task->process);
	} else if (scene & AWAITS_ANSWER) {
		*(run.role->follower ? &group->asker : &group->agreement.task) = task;
	}
}

/* As connector/connector.c does, at the monitor's end of the channel. */
static void hear_reports(void *unused)
{
	const struct connector_events *events = run.role->events;
	struct frame frame;

	(void)unused;
	for (; frame_peek(links_reports(), &frame); frame_consume(links_reports(), &frame)) {
		if (frame.type == FRAME_TAMPERED)
			events->tampered(frame.subject + 1);
		else if (frame.type == FRAME_LOST)
			events->lost(frame.subject, (const char *)frame.body);
		else if (!hear_message(frame.subject, frame.body, frame.size))
			events->lost(frame.subject, "sent a malformed message");
	}
}

static void take_bytes(struct reader *in, struct writer *out)
{
	u64 size = get_byte(in);

	size = smaller(size, in->left);
	put_bytes(out, get_bytes(in, size), size);
}

static void send_frame(struct reader *in, unsigned peer, u8 step)
{
	u8 space[BODY_SIZE_MAX];
	struct writer body = { .start = space, .room = sizeof(space) };
	enum frame_type type = step < 4 ? FRAME_CONTROL : get_byte(in) % 8;
	u32 subject = step < 4 ? 0 : (u32)invent_number(in);
	struct queue frame = { 0 };

	if (step < 4)
		invent_message(in, &dmvx__control__descriptor, &body);
	for (unsigned i = 0; (type == FRAME_DATA || type == FRAME_ACK) && i < 2; i++)
		put_bytes(&body, &(u64){ invent_number(in) }, sizeof(u64));
	if (step >= 4)
		take_bytes(in, &body);
	frame_put(&frame, type, subject, space, body.size);
	links_receive(peer, queue_front(&frame), queue_size(&frame));
	queue_clear(&frame);
}

static void send_junk(struct reader *in, unsigned peer)
{
	u8 space[UINT8_MAX];
	struct writer junk = { .start = space, .room = sizeof(space) };

	take_bytes(in, &junk);
	links_receive(peer, space, junk.size);
}

int LLVMFuzzerTestOneInput(const u8 *bytes, size_t size)
{
	struct reader in = { .at = bytes, .left = size };
	u8 scene = get_byte(&in);
	struct variant *variant = scene & IS_FOLLOWER ? &follower : &leader;

	choose_policy((u16)(get_byte(&in) << 8));
	variant_start(variant);
	variant_do(variant, set_scene, &scene);
	links_start(scene & IS_FOLLOWER);
	for (unsigned i = 0; i < STEPS_MAX && in.left && !variant->ended; i++) {
		u8 choice = get_byte(&in), step = choice % 8, peer = choice / 8 % LINK_PEERS;

		if (step < 6)
			send_frame(&in, peer, step);
		else if (step == 6)
			send_junk(&in, peer);
		else
			links_disturb(&in);
		variant_do(variant, hear_reports, NULL);
	}
	links_stop();
	variant_stop(variant);
	return 0;
}
