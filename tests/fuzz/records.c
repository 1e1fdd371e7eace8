/*
 * The record reader. The input is a program: its calls, its memory and what the kernel answers. The
 * leader's monitor records each call, the input may forge the records, and the follower's monitor
 * checks and replays them. A divergence goes back to the leader, which prints both calls.
 */
#include "base/cleanup.h"
#include "proto/abi.h"
#include "report/divergence.h"
#include "tests/fuzz/invent.h"
#include "tests/fuzz/mock.h"

#define STEPS_MAX 64
#define FORGED_SIZE_MAX (64 * KIB)
#define POINTER_FROM 0x80
#define POINTER_COUNT 0x40

enum forgery {
	FORGE_ANNEX = 1 << 0,
	FORGE_END = 1 << 1,
	FORGE_RESULT = 1 << 2,
	FORGE_FLAGS = 1 << 3,
	FORGE_BYTE = 1 << 4,
};

struct trapped {
	s64 number;
	u64 registers[CALL_ARGS];
};

/* The variants are equal so far, and the follower has been shown only what the leader made. */
static bool honest;

/* How much of the leader's stream the follower has been given. */
static u64 moved;

static u64 invent_word(struct reader *in)
{
	if (!in->left || *in->at < POINTER_FROM || *in->at >= POINTER_FROM + POINTER_COUNT)
		return invent_number(in);
	return MEMORY_AT + (get_byte(in) - POINTER_FROM) * (MEMORY_SIZE / POINTER_COUNT);
}

/* Words, for structures, or else bytes. */
static void fill_memory(struct reader *in, bool words, bool both)
{
	static const char *const paths[] = { "/l/f", "/m/f", "/usr/lib/x86_64-linux-gnu/f" };
	u64 at = get_byte(in) % POINTER_COUNT * (MEMORY_SIZE / POINTER_COUNT);
	struct writer out = { .start = follower.memory + at, .room = MEMORY_SIZE - at };
	u8 count = get_byte(in) % 32;

	if (!words && count < COUNT_OF(paths))
		put_bytes(&out, paths[count], strlen(paths[count]) + 1);
	else
		while (count--)
			put_bytes(&out, &(u64){ words ? invent_word(in) : get_byte(in) },
				  words ? sizeof(u64) : 1);
	if (both)
		memcpy(leader.memory + at, out.start, out.size);
}

static void carry(void *argument)
{
	const struct trapped *trapped = argument;
	struct task *task = acting->task;

	task_end_call(task);
	task->tracee.at_call = true;
	registers_call(&task->tracee.site, trapped->number, trapped->registers);
	call_begin(&task->call, &task->seat, trapped->number, trapped->registers);
	if (run.plan->route[task->call.decoded.row] == ROUTE_PRIVATE)
		return;
	/* The leader goes first, so it cannot wait for a verdict. */
	peer_list.live = run.role->follower;
	run.role->flow->carry(task);
}

static void forge(struct reader *in, u8 how, struct writer *out)
{
	struct record header;

	memcpy(&header, out->start, sizeof(header));
	if (how & (FORGE_ANNEX | FORGE_END))
		out->size -= header.annex_size;
	if (how & FORGE_END) {
		out->size -= smaller(get_byte(in), out->size - sizeof(header));
		for (u8 count = get_byte(in) % 16; count--;)
			put_number(out, (s64)invent_number(in));
		header.annex_size = 0;
	}
	if (how & FORGE_ANNEX) {
		size_t start = out->size;

		invent_message(in, &dmvx__annex__descriptor, out);
		header.annex_size = (u32)(out->size - start);
	}
	header.size = (u32)out->size;
	header.result = how & FORGE_RESULT ? (s64)invent_number(in) : header.result;
	header.flags ^= how & FORGE_FLAGS ? get_byte(in) : 0;
	memcpy(out->start, &header, sizeof(header));
	if (how & FORGE_BYTE) {
		u64 at = invent_number(in) % larger(out->size, 1);

		out->start[at] = get_byte(in);
	}
}

/* Does the connectors' work. */
static void move_records(struct reader *in)
{
	const struct seat *from = &leader.task->seat, *to = &follower.task->seat;
	static u8 space[FORGED_SIZE_MAX];
	struct cursors *own = &to->control->cursors;
	struct record header;

	for (; moved < from->control->cursors.head; moved += ROUND_UP(header.size, RECORD_ALIGN)) {
		struct writer out = { .start = space, .room = sizeof(space) };
		u8 how = get_byte(in);

		memcpy(&header, from->ring + moved % RING_SIZE, sizeof(header));
		put_bytes(&out, from->ring + moved % RING_SIZE, header.size);
		follower.ended |= out.failed;
		if (out.failed)
			return;
		if (how >= 0x80)
			forge(in, how, &out);
		honest &= how < 0x80;
		while (out.size % RECORD_ALIGN)
			put_byte(&out, 0);
		memcpy(to->ring + own->head % RING_SIZE, space, out.size);
		own->head += out.size;
	}
}

/* Each side has its own number for the stream. */
static void take_mail(void *sender)
{
	struct variant *from = sender;
	AUTO_FREE u8 *mail = from->mail;
	Dmvx__Control *message = must(dmvx__control__unpack(NULL, from->mail_size, mail));

	from->mail = NULL;
	if (message->body_case == DMVX__CONTROL__BODY_MISS)
		message->miss->stream = 1;
	if (message->body_case == DMVX__CONTROL__BODY_MISSED_BYTES)
		message->missed_bytes->stream = 2;
	if (message->body_case == DMVX__CONTROL__BODY_DIVERGENCE) {
		/* Only a mock kernel gives results that do not fit the arguments. */
		if (honest && !message->divergence->detail)
			json_dumpf(divergence_fields(message->divergence, LOG_DATA_FULL), stderr,
				   0);
		REQUIRE(!honest || message->divergence->detail);
		message->divergence->stream = 1;
	}
	bool wanted = message->body_case != DMVX__CONTROL__BODY_VERDICT;
	size_t size = dmvx__control__pack(message, mail);

	dmvx__control__free_unpacked(message, NULL);
	peer_list.live = 1;
	if (wanted)
		REQUIRE(hear_message(0, mail, size));
}

void await_message(void)
{
	if (run.role->follower && follower.mail)
		variant_do(&leader, take_mail, &follower);
	if (!run.role->follower || !leader.mail)
		variant_end();
	take_mail(&leader);
}

/* A few of each kind of command stand behind one number, and chance would find none of them. */
static void choose_command(struct reader *in, struct trapped *trapped)
{
	struct decoded call;

	abi_decode(&call, trapped->number, trapped->registers);
	enum selector selector = rows[call.row].selector;
	const struct row *row = &rows[selector ? (call.row + get_byte(in)) % ROW_COUNT : 0];

	if (!(row->flags & ROW_COMMAND))
		return;
	if (selector == SELECT_OPTION) {
		trapped->registers[1] = row->command >> 32;
		trapped->registers[2] = (u32)row->command;
	} else {
		trapped->registers[selector == SELECT_FUTEX ? 1 : selector - SELECT_ARG0] =
			row->command;
	}
}

static void make_call(struct reader *in)
{
	struct trapped trapped = { .number = get_byte(in) };

	trapped.number += 256 * (get_byte(in) % (ABI_NUMBER_LIMIT / 256));
	for (unsigned i = 0; i < CALL_ARGS; i++)
		trapped.registers[i] = invent_word(in);
	choose_command(in, &trapped);
	kernel_result = (s64)invent_number(in) % (s64)MEMORY_SIZE;
	honest &= !memcmp(leader.memory, follower.memory, MEMORY_SIZE);
	variant_do(&leader, carry, &trapped);
	if (leader.ended)
		return;
	move_records(in);
	variant_do(&follower, carry, &trapped);
	if (follower.mail)
		variant_do(&leader, take_mail, &follower);
}

static void raise_signal(struct reader *in)
{
	struct task *task = leader.task;

	task->tracee.signals.deferred = true;
	task->tracee.signals.info = (siginfo_t){ .si_signo = SIGUSR1, .si_code = (s8)get_byte(in) };
	task->tracee.signals.info.si_value.sival_ptr = (void *)invent_word(in);
}

int LLVMFuzzerTestOneInput(const u8 *bytes, size_t size)
{
	struct reader in = { .at = bytes, .left = size };
	u16 switches = get_byte(&in);

	choose_policy((u16)(switches | get_byte(&in) << 8));
	variant_start(&leader);
	variant_start(&follower);
	honest = true;
	moved = 0;
	for (unsigned i = 0; i < STEPS_MAX && in.left && !leader.ended && !follower.ended; i++) {
		u8 step = get_byte(&in) % 16;

		if (step < 10)
			make_call(&in);
		else if (step == 10)
			raise_signal(&in);
		else
			fill_memory(&in, step % 2, step < 15);
	}
	variant_stop(&follower);
	variant_stop(&leader);
	return 0;
}
