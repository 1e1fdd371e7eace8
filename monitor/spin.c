/*
 * A task that makes no call while others wait for it is stepped briefly. If its registers and
 * memory repeat, it will spin until somebody else runs, and every variant can be stopped at the
 * same state without counting instructions.
 */
#include <stdlib.h>

#include "monitor/run.h"

#define STEPS_MAX 4096
#define STEPS_PER_TICK 64
#define WRITE_SIZE_MAX 64

struct state {
	u64 hash, pc, sp;
};

static u64 hash_of(const void *bytes, size_t size, u64 seed)
{
	u64 digest[DIGEST_SIZE / sizeof(u64)];

	digest_compute((u8 *)digest, bytes, size, seed);
	return digest[0];
}

/* Folded in before and after a step, so that a write cancels out when it is undone. */
static bool fold_writes(struct task *task, const struct step *step, u64 *memory)
{
	u8 bytes[WRITE_SIZE_MAX];

	for (unsigned i = 0; i < step->count; i++) {
		u64 address = step->writes[i].address, size = step->writes[i].size;

		if (size > sizeof(bytes) || !task_read(task, bytes, address, size))
			return false;
		for (u64 at = 0; at < size; at++)
			*memory ^= hash_of(&bytes[at], 1, address + at);
	}
	return true;
}

static bool advance(struct task *task, u64 *memory)
{
	struct step step;

	return !window_overlaps(registers_pc(&task->now), 1) && step_predict(task, &step) &&
	       fold_writes(task, &step, memory) && task_step(task, 0) &&
	       fold_writes(task, &step, memory);
}

/*
 * Which state of the cycle to stop at. Every variant must choose the same one, wherever it came in:
 * so an instruction that the cycle passes least often, in its outermost frame.
 */
static size_t fixed_point(const struct state *cycle, size_t length)
{
	size_t best = 0, best_passes = SIZE_MAX;

	for (size_t i = 0; i < length; i++) {
		size_t passes = 0;

		for (size_t j = 0; j < length; j++)
			passes += cycle[j].pc == cycle[i].pc;
		if (passes < best_passes ||
		    (passes == best_passes &&
		     (cycle[i].sp > cycle[best].sp ||
		      (cycle[i].sp == cycle[best].sp && cycle[i].pc < cycle[best].pc)))) {
			best = i;
			best_passes = passes;
		}
	}
	return best;
}

static bool search(struct task *task, size_t steps)
{
	struct state *states = task_keep(task, malloc(steps * sizeof(*states)));
	u64 memory = 0;

	for (size_t now = 0; now < steps && advance(task, &memory); now++) {
		states[now] = (struct state){
			.hash = hash_of(&task->now, sizeof(task->now),
					memory ^ step_hash_vectors(task->tid)),
			.pc = registers_pc(&task->now),
			.sp = registers_sp(&task->now),
		};
		for (size_t then = 0; then < now; then++) {
			if (states[then].hash != states[now].hash)
				continue;
			for (size_t left = fixed_point(states + then, now - then); left; left--)
				if (!advance(task, &memory))
					return false;
			return true;
		}
	}
	return false;
}

bool spin_find(struct task *task)
{
	u64 ticks = task->process->group->progress.probe_after, mask = signal_mask(task);

	if (registers_in_call(&task->now))
		return false;
	/* A step that traps while SIGTRAP is blocked would reset its handler. */
	signal_set_mask(task, ~FAULT_SIGNALS);
	bool found =
		search(task, run.follower ? STEPS_MAX : smaller(STEPS_MAX, ticks * STEPS_PER_TICK));

	signal_set_mask(task, mask);
	task->site = task->now;
	return found;
}
