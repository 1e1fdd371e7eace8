/*
 * Patches a call site. One whole instruction shortly before the syscall, the anchor, becomes a jump
 * to a stub, which repeats the instructions from the anchor on and enters ipmon. Everything else
 * stays as it was, the syscall included. So a branch or a stopped task anywhere in between merely
 * traps as before, ipmon hands a call over by jumping to it, and no signal frame or backtrace ever
 * shows a stub.
 */
#include <stdlib.h>

#include "monitor/trace/arch/x86_64/decode.h"
#include "monitor/image/internal.h"

#define JUMP_SIZE 5
#define FUNCTION_SIZE_MAX (64 * KIB)
#define REPEATED_MAX 10
#define STUB_SIZE_MAX (REPEATED_MAX * ZYDIS_MAX_INSTRUCTION_LENGTH + 32)
#define REACH (GIB + GIB / 2)
#define NOP 0x90

struct function {
	u64 address;
	const u8 *code;
	size_t call_at;
};

static bool is_plain_branch(const struct instruction *instruction)
{
	u8 kind = instruction->info.opcode & 0xf0;

	return instruction->info.meta.category == ZYDIS_CATEGORY_COND_BR &&
	       (kind == 0x70 || kind == 0x80);
}

/* Only what cannot fault, since a handler would see the stub's address. */
static bool can_repeat(const struct instruction *instruction)
{
	const ZydisDecodedInstruction *info = &instruction->info;

	switch (info->meta.category) {
	case ZYDIS_CATEGORY_NOP:
	case ZYDIS_CATEGORY_WIDENOP:
		return true;
	case ZYDIS_CATEGORY_DATAXFER:
	case ZYDIS_CATEGORY_LOGICAL:
	case ZYDIS_CATEGORY_BINARY:
	case ZYDIS_CATEGORY_SHIFT:
	case ZYDIS_CATEGORY_CMOV:
	case ZYDIS_CATEGORY_SETCC:
	case ZYDIS_CATEGORY_CONVERT:
		break;
	default:
		if (info->mnemonic != ZYDIS_MNEMONIC_LEA)
			return is_plain_branch(instruction);
	}
	for (const ZydisDecodedOperand *operand = instruction->operands;
	     operand < instruction->operands + info->operand_count; operand++) {
		ZydisRegister base = operand->mem.base;

		if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY &&
		    operand->mem.type != ZYDIS_MEMOP_TYPE_AGEN &&
		    (operand->mem.index ||
		     (base != ZYDIS_REGISTER_RSP && base != ZYDIS_REGISTER_RIP &&
		      (base || operand->mem.segment != ZYDIS_REGISTER_FS))))
			return false;
	}
	return info->mnemonic != ZYDIS_MNEMONIC_DIV && info->mnemonic != ZYDIS_MNEMONIC_IDIV;
}

/* Decodes forwards, since the tail of one instruction can look like the whole of another. */
static s64 find_anchor(const struct function *function)
{
	struct instruction instruction;
	unsigned repeated = 0;
	s64 anchor = -1;

	for (size_t at = 0; at < function->call_at; at += instruction.info.length) {
		if (!decode(&instruction, function->code + at, function->call_at - at))
			return -1;
		if (instruction.info.length >= JUMP_SIZE) {
			anchor = (s64)at;
			repeated = 0;
		}
		if (!can_repeat(&instruction) || ++repeated > REPEATED_MAX)
			anchor = -1;
	}
	return anchor;
}

/* Ends an instruction that starts the writer at "base". */
static void put_distance(struct writer *out, u64 base, u64 target)
{
	s64 distance = (s64)(target - (base + out->size + sizeof(s32)));

	out->failed |= distance != (s32)distance;
	put_bytes(out, &distance, sizeof(s32));
}

static void repeat(struct writer *out, u64 stub, const struct instruction *instruction,
		   const u8 *code, u64 address)
{
	const ZydisDecodedInstruction *info = &instruction->info;
	u64 moved_by = stub + out->size - address;

	if (is_plain_branch(instruction)) {
		put_bytes(out, (u8[]){ 0x0f, 0x80 | (info->opcode & 0x0f) }, 2);
		put_distance(out, stub, address + info->length + (u64)info->raw.imm[0].value.s);
		return;
	}
	u8 *copy = out->start + out->size;

	put_bytes(out, code, info->length);
	if (info->attributes & ZYDIS_ATTRIB_IS_RELATIVE && !out->failed) {
		s64 distance = info->raw.disp.value - (s64)moved_by;

		out->failed |= distance != (s32)distance;
		memcpy(copy + info->raw.disp.offset, &distance, sizeof(s32));
	}
}

static void build_stub(struct writer *out, u64 stub, const struct function *function, size_t anchor)
{
	u64 entry = images.setup.window + CODE_ENTRY;
	struct instruction instruction;

	for (size_t at = anchor; at < function->call_at; at += instruction.info.length) {
		decode(&instruction, function->code + at, function->call_at - at);
		repeat(out, stub, &instruction, function->code + at, function->address + at);
	}
	put_bytes(out, "\x48\x8d\x0d", 3); /* lea resume(%rip), %rcx */
	put_distance(out, stub, function->address + function->call_at + ARCH_CALL_LENGTH);
	put_bytes(out, "\x49\xbb", 2); /* mov $entry, %r11 */
	put_bytes(out, &entry, sizeof(entry));
	put_bytes(out, "\x41\xff\xe3", 3); /* jmp *%r11 */
}

void patch_site(struct task *task, u64 start)
{
	u64 size = registers_pc(&task->tracee.site) - start;
	u8 *code = task_keep(task, malloc(smaller(size, FUNCTION_SIZE_MAX)));
	struct function function = { start, code, size - ARCH_CALL_LENGTH };
	u8 stub_code[STUB_SIZE_MAX], jump_code[ZYDIS_MAX_INSTRUCTION_LENGTH];
	struct writer out = { .start = stub_code, .room = sizeof(stub_code) };
	struct writer jump = { .start = jump_code, .room = sizeof(jump_code) };
	struct instruction first;
	s64 anchor;

	if (size < ARCH_CALL_LENGTH || size > FUNCTION_SIZE_MAX ||
	    !task_read(task, code, start, size) ||
	    memcmp(code + function.call_at, "\x0f\x05", ARCH_CALL_LENGTH) != 0 ||
	    (anchor = find_anchor(&function)) < 0)
		return;
	/* Once to learn its size, and once for the place that it gets. */
	build_stub(&out, start, &function, (size_t)anchor);
	u64 stub = site_stub_space(task, start, REACH, ROUND_UP(out.size, 16));

	out.size = 0;
	build_stub(&out, stub, &function, (size_t)anchor);
	decode(&first, code + anchor, function.call_at - (size_t)anchor);
	memset(jump_code, NOP, sizeof(jump_code));
	put_byte(&jump, 0xe9);
	put_distance(&jump, start + (u64)anchor, stub);
	if (stub && !out.failed && !jump.failed &&
	    tracee_write_code(&task->tracee, stub, stub_code, out.size) &&
	    tracee_write_code(&task->tracee, start + (u64)anchor, jump_code, first.info.length))
		images.patched++;
}
