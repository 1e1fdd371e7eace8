/*
 * A thread that makes no call while others wait for it is stepped briefly. If its registers and
 * memory repeat, it will spin until somebody else runs, and every variant can be stopped at the
 * same state without counting instructions.
 */
#include <stdlib.h>

#include "base/cleanup.h"
#include "base/error.h"
#include "monitor/trace/internal.h"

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
static bool fold_writes(struct tracee *tracee, const struct step *step, u64 *memory)
{
	u8 bytes[WRITE_SIZE_MAX];

	for (unsigned i = 0; i < step->count; i++) {
		u64 address = step->writes[i].address, size = step->writes[i].size;

		if (size > sizeof(bytes) || !tracee_read(tracee, bytes, address, size))
			return false;
		for (u64 at = 0; at < size; at++)
			*memory ^= hash_of(&bytes[at], 1, address + at);
	}
	return true;
}

static bool advance(struct tracee *tracee, u64 *memory)
{
	struct step step;

	return registers_pc(&tracee->now) - tracing.window >= WINDOW_SIZE &&
	       step_predict(tracee, &step) && fold_writes(tracee, &step, memory) &&
	       tracee_step(tracee, 0) && fold_writes(tracee, &step, memory);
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

static bool search(struct tracee *tracee, size_t steps)
{
	AUTO_FREE struct state *states = must(calloc(steps + 1, sizeof(*states)));
	u64 memory = 0;

	for (size_t now = 0; now < steps && advance(tracee, &memory); now++) {
		states[now] = (struct state){
			.hash = hash_of(&tracee->now, sizeof(tracee->now),
					memory ^ step_hash_vectors(tracee->tid)),
			.pc = registers_pc(&tracee->now),
			.sp = registers_sp(&tracee->now),
		};
		for (size_t then = 0; then < now; then++) {
			if (states[then].hash != states[now].hash)
				continue;
			for (size_t left = fixed_point(states + then, now - then); left; left--)
				if (!advance(tracee, &memory))
					return false;
			return true;
		}
	}
	return false;
}

bool tracee_find_spin(struct tracee *tracee, size_t steps)
{
	u64 mask = signal_mask(tracee);

	if (registers_in_call(&tracee->now))
		return false;
	/* A step that traps while SIGTRAP is blocked would reset its handler. */
	signal_set_mask(tracee, ~FAULT_SIGNALS);
	bool found = search(tracee, smaller(steps, SPIN_STEPS_MAX));

	signal_set_mask(tracee, mask);
	tracee->site = tracee->now;
	return found;
}
