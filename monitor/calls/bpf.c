#include "monitor/calls/bpf.h"

#include <string.h>

struct machine {
	u32 a, x, memory[BPF_MEMWORDS];
};

static bool is_valid_load(const struct sock_filter *op)
{
	if (BPF_SIZE(op->code) != BPF_W)
		return false;
	if (op->code == (BPF_LD | BPF_ABS))
		return op->k < sizeof(struct seccomp_data) && op->k % sizeof(u32) == 0;
	return BPF_MODE(op->code) == BPF_IMM || BPF_MODE(op->code) == BPF_LEN ||
	       (BPF_MODE(op->code) == BPF_MEM && op->k < BPF_MEMWORDS);
}

static bool is_valid_sum(const struct sock_filter *op)
{
	int kind = BPF_OP(op->code);

	if (op->code == (BPF_ALU | BPF_DIV | BPF_K))
		return op->k;
	if (BPF_SRC(op->code) == BPF_K && (kind == BPF_LSH || kind == BPF_RSH))
		return op->k < 32;
	return kind < BPF_NEG || kind == BPF_XOR || op->code == (BPF_ALU | BPF_NEG);
}

/* Jumps go forwards only, so a program that stays in bounds ends. */
static bool is_valid_op(const struct sock_filter *op, size_t after)
{
	switch (op->code > UINT8_MAX ? -1 : BPF_CLASS(op->code)) {
	case BPF_LD:
	case BPF_LDX:
		return is_valid_load(op);
	case BPF_ALU:
		return is_valid_sum(op);
	case BPF_JMP:
		if (BPF_OP(op->code) == BPF_JA)
			return op->code == BPF_JMP && op->k < after;
		return BPF_OP(op->code) <= BPF_JSET && op->jt < after && op->jf < after;
	default:
		return op->code == (BPF_RET | BPF_K) || op->code == (BPF_RET | BPF_A) ||
		       op->code == (BPF_MISC | BPF_TAX) || op->code == (BPF_MISC | BPF_TXA) ||
		       ((op->code == BPF_ST || op->code == BPF_STX) && op->k < BPF_MEMWORDS);
	}
}

bool bpf_is_valid(const struct sock_filter *code, size_t length)
{
	if (!length || length > BPF_MAXINSNS || BPF_CLASS(code[length - 1].code) != BPF_RET)
		return false;
	for (size_t at = 0; at < length; at++)
		if (!is_valid_op(&code[at], length - at - 1))
			return false;
	return true;
}

static u32 load(const struct machine *machine, const struct sock_filter *op,
		const struct seccomp_data *data)
{
	u32 word = op->k;

	if (BPF_MODE(op->code) == BPF_ABS)
		memcpy(&word, (const u8 *)data + op->k, sizeof(word));
	else if (BPF_MODE(op->code) == BPF_MEM)
		word = machine->memory[op->k];
	else if (BPF_MODE(op->code) == BPF_LEN)
		word = sizeof(*data);
	return word;
}

static u32 compute(int kind, u32 a, u32 b)
{
	const u32 results[] = {
		[BPF_ADD >> 4] = a + b,	      [BPF_SUB >> 4] = a - b,
		[BPF_MUL >> 4] = a * b,	      [BPF_DIV >> 4] = b ? a / b : 0,
		[BPF_OR >> 4] = a | b,	      [BPF_AND >> 4] = a & b,
		[BPF_LSH >> 4] = a << b % 32, [BPF_RSH >> 4] = a >> b % 32,
		[BPF_NEG >> 4] = -a,	      [BPF_XOR >> 4] = a ^ b,
	};

	return results[kind >> 4];
}

static u32 jump(const struct sock_filter *op, u32 a, u32 b)
{
	const bool holds[] = { [BPF_JEQ >> 4] = a == b,
			       [BPF_JGT >> 4] = a > b,
			       [BPF_JGE >> 4] = a >= b,
			       [BPF_JSET >> 4] = a & b };

	if (BPF_OP(op->code) == BPF_JA)
		return op->k;
	return holds[BPF_OP(op->code) >> 4] ? op->jt : op->jf;
}

u32 bpf_run(const struct sock_filter *code, const struct seccomp_data *data)
{
	struct machine m = { 0 };

	for (const struct sock_filter *op = code;; op++) {
		u32 operand = BPF_SRC(op->code) == BPF_X ? m.x : op->k;
		int kind = BPF_CLASS(op->code);

		if (kind == BPF_RET)
			return BPF_RVAL(op->code) == BPF_A ? m.a : op->k;
		if (op->code == (BPF_ALU | BPF_DIV | BPF_X) && !m.x)
			return 0;
		if (kind == BPF_LD || kind == BPF_LDX)
			*(kind == BPF_LD ? &m.a : &m.x) = load(&m, op, data);
		else if (kind == BPF_ST || kind == BPF_STX)
			m.memory[op->k] = kind == BPF_ST ? m.a : m.x;
		else if (kind == BPF_ALU)
			m.a = compute(BPF_OP(op->code), m.a, operand);
		else if (kind == BPF_JMP)
			op += jump(op, m.a, operand);
		else
			m.a = m.x = op->code == (BPF_MISC | BPF_TAX) ? m.a : m.x;
	}
}
