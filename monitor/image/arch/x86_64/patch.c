/*
 * Patches a call site. One whole instruction shortly before the syscall, the anchor, becomes a jump
 * to a stub, which repeats the instructions from the anchor on and enters ipmon. Everything else
 * stays as it was, the syscall included. So a branch or a stopped task anywhere in between merely
 * traps as before, ipmon hands a call over by jumping to it, and no signal frame or backtrace ever
 * shows a stub.
 *
 * The loader's cpuid instructions are patched in the same way, with stubs that look the answer up.
 */
#include <stdlib.h>

#include "monitor/trace/arch/x86_64/decode.h"
#include "monitor/image/arch/x86_64/cpuid.h"
#include "monitor/image/internal.h"

#define JUMP_SIZE 5
#define TRAP_SIZE 2
#define SYSCALL "\x0f\x05"
#define CPUID "\x0f\xa2"
#define FUNCTION_SIZE_MAX (64 * KIB)
#define REPEATED_MAX 10
#define STUB_SIZE_MAX (REPEATED_MAX * ZYDIS_MAX_INSTRUCTION_LENGTH + 96)
#define STUB_ALIGNMENT 16
#define CPUID_SITES_MAX 64
#define NOP 0x90

/* The monitor's copy of a function, and the two-byte instruction in it that is to be avoided. */
struct function {
	u64 address;
	u8 *code;
	size_t size;
	size_t anchor, trap; /* Both count from its start. */
};

/* What a stub does after it has repeated the instructions. */
typedef void ending_fn(struct writer *out, u64 stub, const struct task *task, u64 trap);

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

/* 0 if it is none. Much quicker than decoding its operands too. */
static size_t length_at(const struct function *function, size_t at)
{
	ZydisDecodedInstruction info;
	ZydisDecoder decoder;

	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	ZydisDecoderEnableMode(&decoder, ZYDIS_DECODER_MODE_MINIMAL, ZYAN_TRUE);
	return ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder, NULL, function->code + at,
							  function->size - at, &info))
		       ? info.length
		       : 0;
}

static bool can_repeat_from_anchor(const struct function *function)
{
	struct instruction instruction;
	unsigned repeated = 0;

	for (size_t at = function->anchor; at < function->trap; at += instruction.info.length)
		if (!decode(&instruction, function->code + at, function->trap - at) ||
		    !can_repeat(&instruction) || ++repeated > REPEATED_MAX)
			return false;
	return function->anchor < function->trap;
}

/*
 * Finds the first such instruction from "at" on that has an anchor. It decodes forwards, since the
 * tail of one instruction can look like the whole of another.
 */
static bool find_trap(struct function *function, size_t at, const char *opcode)
{
	function->anchor = SIZE_MAX;
	for (size_t length; at < function->size && (length = length_at(function, at));
	     at += length) {
		function->trap = at;
		if (length >= JUMP_SIZE)
			function->anchor = at;
		else if (length == TRAP_SIZE && !memcmp(function->code + at, opcode, TRAP_SIZE) &&
			 can_repeat_from_anchor(function))
			return true;
	}
	return false;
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

static void enter_ipmon(struct writer *out, u64 stub, const struct task *task, u64 trap)
{
	u64 entry = images.setup.window + CODE_ENTRY;

	(void)task;
	put_bytes(out, "\x48\x8d\x0d", 3); /* lea resume(%rip), %rcx */
	put_distance(out, stub, trap + TRAP_SIZE);
	put_bytes(out, "\x49\xbb", 2); /* mov $entry, %r11 */
	put_bytes(out, &entry, sizeof(entry));
	put_bytes(out, "\x41\xff\xe3", 3); /* jmp *%r11 */
}

/*
 * cpuid overwrites rbx and rdx, so those are free. Unlike cpuid this changes the flags, which a C
 * compiler assumes of all inline assembly on x86. A question that is not in the table traps.
 */
static void look_up_answer(struct writer *out, u64 stub, const struct task *task, u64 trap)
{
	_Static_assert(sizeof(struct cpuid_answer) == 32, "the code below knows its layout");
	put_bytes(out, "\x48\x8d\x15", 3); /* lea table-32(%rip), %rdx */
	put_distance(out, stub, task->process->image->cpu_answers - sizeof(struct cpuid_answer));
	put_bytes(out,
		  "\x48\x83\xc2\x20" /* 1: add $32, %rdx */
		  "\x83\x7a\x1c\x00" /* cmpl $0, is_known(%rdx) */
		  "\x0f\x84",	     /* je trap */
		  10);
	put_distance(out, stub, trap);
	put_bytes(out,
		  "\x3b\x02"	 /* cmp leaf(%rdx), %eax */
		  "\x75\xee"	 /* jne 1b */
		  "\x89\xcb"	 /* mov %ecx, %ebx */
		  "\x23\x5a\x08" /* and subleaf_bits(%rdx), %ebx */
		  "\x3b\x5a\x04" /* cmp subleaf(%rdx), %ebx */
		  "\x75\xe4"	 /* jne 1b */
		  "\x8b\x42\x0c" /* mov words(%rdx), %eax */
		  "\x8b\x5a\x10" /* mov words+4(%rdx), %ebx */
		  "\x8b\x4a\x14" /* mov words+8(%rdx), %ecx */
		  "\x8b\x52\x18" /* mov words+12(%rdx), %edx */
		  "\xe9",	 /* jmp resume */
		  27);
	put_distance(out, stub, trap + TRAP_SIZE);
}

/* Appends it to a writer whose first byte will lie at "base". */
static void build_stub(struct writer *out, u64 base, const struct task *task,
		       const struct function *function, ending_fn *ending)
{
	struct instruction instruction;

	for (size_t at = function->anchor; at < function->trap; at += instruction.info.length) {
		decode(&instruction, function->code + at, function->trap - at);
		repeat(out, base, &instruction, function->code + at, function->address + at);
	}
	ending(out, base, task, function->address + function->trap);
	while (out->size % STUB_ALIGNMENT && !out->failed)
		put_byte(out, NOP);
}

/* In the monitor's copy. Returns how many bytes that changed, or 0 if the stub is too far. */
static size_t jump_from_anchor(const struct function *function, u64 stub)
{
	struct writer jump = { .start = function->code + function->anchor,
			       .room = length_at(function, function->anchor) };

	memset(jump.start, NOP, jump.room);
	put_byte(&jump, 0xe9);
	put_distance(&jump, function->address + function->anchor, stub);
	return jump.failed ? 0 : jump.room;
}

/* Writes a stub for each of the sites, which lie in one function, and notes their addresses. */
static void build_stubs(struct writer *out, u64 base, const struct task *task,
			const struct function sites[], size_t count, u64 stubs[], ending_fn *ending)
{
	out->size = 0;
	for (size_t i = 0; i < count; i++) {
		stubs[i] = base + out->size;
		build_stub(out, base, task, &sites[i], ending);
	}
}

/* The sites lie in one function, in order. */
static bool patch(struct task *task, const struct function sites[], size_t count, ending_fn *ending)
{
	struct writer out = { .start = task_keep(task, malloc(count * STUB_SIZE_MAX)),
			      .room = count * STUB_SIZE_MAX };
	u64 stubs[CPUID_SITES_MAX];
	size_t first = sites->anchor, last = 0;

	/* Once to learn their size, and once for the place that they get. */
	build_stubs(&out, sites->address, task, sites, count, stubs, ending);
	u64 base = site_stub_space(task, sites->address, REACH, out.size);

	build_stubs(&out, base, task, sites, count, stubs, ending);
	for (size_t i = 0; i < count; i++)
		out.failed |= !(last = jump_from_anchor(&sites[i], stubs[i]));
	return base && !out.failed && tracee_write_code(&task->tracee, base, out.start, out.size) &&
	       tracee_write_code(&task->tracee, sites->address + first, sites->code + first,
				 sites[count - 1].anchor + last - first);
}

static bool read_function(struct task *task, struct function *function, struct range range)
{
	*function = (struct function){ .address = range.start, .size = range.end - range.start };
	if (!function->size || function->size > FUNCTION_SIZE_MAX)
		return false;
	function->code = task_keep(task, malloc(function->size));
	return task_read(task, function->code, function->address, function->size);
}

bool patch_site(struct task *task, u64 start, u64 site)
{
	struct function function;

	if (!read_function(task, &function, (struct range){ start, site }))
		return false;
	for (size_t at = 0; find_trap(&function, at, SYSCALL); at = function.trap + TRAP_SIZE)
		if (function.trap + TRAP_SIZE == function.size)
			return patch(task, &function, 1, enter_ipmon);
	return false;
}

void patch_cpuids(struct task *task, struct range range)
{
	struct function function, sites[CPUID_SITES_MAX];
	size_t count = 0;

	if (!read_function(task, &function, range))
		return;
	for (size_t at = 0; count < CPUID_SITES_MAX && find_trap(&function, at, CPUID);
	     at = function.trap + TRAP_SIZE)
		sites[count++] = function;
	if (count)
		patch(task, sites, count, look_up_answer);
}
