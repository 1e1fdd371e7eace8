/* What one instruction will write, and the registers that the general set leaves out. */
#include <elf.h>
#include <sys/uio.h>

#include "monitor/trace/internal.h"

#define BITS(instruction, low, count) ((instruction) >> (low) & ((1U << (count)) - 1))
#define IS(instruction, mask, value) (((instruction) & (mask)) == (value))

static u64 signed_bits(u32 instruction, unsigned low, unsigned count)
{
	return (u64)((s64)((u64)instruction << (64 - low - count)) >> (64 - count));
}

static u64 base_of(u32 instruction, const struct user_regs_struct *r)
{
	u32 base = BITS(instruction, 5, 5);

	return base == 31 ? r->sp : r->regs[base];
}

static bool writes(struct step *step, u64 address, u64 size)
{
	step->writes[0].address = address;
	step->writes[0].size = size;
	step->count = 1;
	return true;
}

static u64 index_of(u32 instruction, const struct user_regs_struct *r, unsigned scale)
{
	u32 index = BITS(instruction, 16, 5);
	u64 value = index == 31 ? 0 : r->regs[index];

	if (!BITS(instruction, 13, 1))
		value = BITS(instruction, 15, 1) ? (u64)(s32)value : (u32)value;
	return value << (BITS(instruction, 12, 1) ? scale : 0);
}

/* Loads, stores and atomic operations of one register. */
static bool predict_single(u32 instruction, const struct user_regs_struct *r, struct step *step)
{
	bool vector = BITS(instruction, 26, 1);
	u32 operation = BITS(instruction, 22, 2), form = BITS(instruction, 10, 2);
	unsigned scale = vector && operation & 2 ? 4 : BITS(instruction, 30, 2);
	u64 base = base_of(instruction, r), size = 1UL << scale;

	if (IS(instruction, 0x05200c00, 0x00200000))
		return writes(step, base, size);
	if (vector ? operation & 1 : operation)
		return true;
	if (BITS(instruction, 24, 1))
		return writes(step, base + BITS(instruction, 10, 12) * size, size);
	if (BITS(instruction, 21, 1))
		return form == 2 && writes(step, base + index_of(instruction, r, scale), size);
	return writes(step, base + (form == 1 ? 0 : signed_bits(instruction, 12, 9)), size);
}

static bool predict_pair(u32 instruction, const struct user_regs_struct *r, struct step *step)
{
	u64 size = 4UL << (BITS(instruction, 26, 1) ? BITS(instruction, 30, 2) : instruction >> 31);
	u64 offset = BITS(instruction, 23, 2) == 1 ? 0 : signed_bits(instruction, 15, 7) * size;

	return BITS(instruction, 22, 1) || writes(step, base_of(instruction, r) + offset, 2 * size);
}

/* A step makes every exclusive store fail, so that any loop around one would look like a spin. */
static bool predict_ordered(u32 instruction, const struct user_regs_struct *r, struct step *step)
{
	bool swaps = BITS(instruction, 21, 1);

	if (!BITS(instruction, 23, 1))
		return swaps && !(instruction >> 31) &&
		       writes(step, base_of(instruction, r), 8UL << BITS(instruction, 30, 1));
	return (!swaps && BITS(instruction, 22, 1)) ||
	       writes(step, base_of(instruction, r), 1UL << BITS(instruction, 30, 2));
}

bool step_predict(struct tracee *tracee, struct step *step)
{
	const struct user_regs_struct *r = &tracee->now.all;
	u32 instruction;

	step->read = step->count = 0;
	if (!tracee_read(tracee, &instruction, r->pc, sizeof(instruction)))
		return false;
	if (IS(instruction, 0x3a000000, 0x38000000))
		return predict_single(instruction, r, step);
	if (IS(instruction, 0x3a000000, 0x28000000))
		return predict_pair(instruction, r, step);
	if (IS(instruction, 0x3f000000, 0x08000000))
		return predict_ordered(instruction, r, step);
	/* Of the other accesses, only loads of literals and of vector structures are understood. */
	if (IS(instruction, 0x0a000000, 0x08000000))
		return IS(instruction, 0x3b000000, 0x18000000) ||
		       IS(instruction, 0xbe400000, 0x0c400000);
	/* What is left writes no memory, but for exceptions, cache operations, SVE and SME. */
	return !IS(instruction, 0xff000000, 0xd4000000) &&
	       !IS(instruction, 0xfff80000, 0xd5080000) && !IS(instruction, 0x18000000, 0x00000000);
}

u64 step_hash_vectors(pid_t tid)
{
	struct user_fpsimd_struct vectors = { 0 };
	u64 digest[DIGEST_SIZE / sizeof(u64)];

	ptrace(PTRACE_GETREGSET, tid, NT_PRFPREG, &(struct iovec){ &vectors, sizeof(vectors) });
	digest_compute((u8 *)digest, &vectors, sizeof(vectors), 0);
	return digest[0];
}
