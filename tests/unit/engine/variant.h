/* A mock of engine/host.h: a variant is an arena, of which only outputs may be written. */
#pragma once

#include <stdlib.h>

#include "engine/host.h"
#include "tests/unit/unit.h"

#define ARENA_SIZE (32 * KIB)
#define ENTRY_ROOM (4 * KIB)
#define OUTPUTS_MAX 64
#define GAP_MAX 8

struct output {
	u8 *start;
	size_t size;
};

struct variant {
	struct call call; /* First, so that the host finds its variant. */
	unsigned shape;	  /* Seeds what is the same in every variant. */
	unsigned layout;  /* Seeds addresses and residue. */
	size_t used, output_count;
	struct output outputs[OUTPUTS_MAX];
	u8 entry[ENTRY_ROOM];
	_Alignas(u64) u8 arena[ARENA_SIZE];
};

static inline size_t draw(unsigned *seed, size_t most)
{
	return (size_t)rand_r(seed) % (most + 1);
}

static inline void scramble(unsigned *seed, void *bytes, size_t size)
{
	for (size_t i = 0; i < size; i++)
		((u8 *)bytes)[i] = (u8)rand_r(seed);
}

/* Memory that holds residue, after a gap. */
static inline void *allocate(struct variant *variant, size_t size)
{
	size_t start = variant->used + sizeof(u64) * (1 + draw(&variant->layout, GAP_MAX));

	variant->used = start + ROUND_UP(size, sizeof(u64));
	assert_true(variant->used <= ARENA_SIZE);
	scramble(&variant->layout, variant->arena + start, size);
	return variant->arena + start;
}

static inline void *allow_writes(struct variant *variant, void *start, size_t size)
{
	assert_true(variant->output_count < OUTPUTS_MAX);
	variant->outputs[variant->output_count++] = (struct output){ start, size };
	return start;
}

/* Zeros, so that what the kernel leaves alone is the same in every variant. */
static inline void *allocate_output(struct variant *variant, size_t size)
{
	return allow_writes(variant, memset(allocate(variant, size), 0, size), size);
}

static inline bool lies_in(const u8 *start, size_t room, u64 at, size_t size)
{
	return at >= (u64)start && size <= room && at - (u64)start <= room - size;
}

bool host_read(struct call *call, void *to, u64 from, size_t size)
{
	if (!lies_in(((struct variant *)call)->arena, ARENA_SIZE, from, size))
		return !size;
	memcpy(to, (void *)from, size);
	return true;
}

bool host_write(struct call *call, u64 to, const void *from, size_t size)
{
	struct variant *variant = (struct variant *)call;

	for (size_t i = 0; i < variant->output_count; i++) {
		if (lies_in(variant->outputs[i].start, variant->outputs[i].size, to, size)) {
			memcpy((void *)to, from, size);
			return true;
		}
	}
	if (size)
		fail_msg("%s wrote %zu bytes outside its outputs", call->row->name, size);
	return true;
}

s64 host_execute(struct call *call, s64 number, const u64 registers[CALL_ARGS])
{
	(void)registers;
	fail_msg("%s made call %ld", call->row->name, number);
	return NOT_EXECUTED;
}

s64 host_own_call(struct call *call, s64 number, const u64 registers[CALL_ARGS])
{
	return host_execute(call, number, registers);
}

void host_nudge(struct call *call)
{
	fail_msg("%s nudged the monitor", call->row->name);
}
