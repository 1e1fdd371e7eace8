/*
 * Writes the detour for one instruction. It holds the instruction twice, each time with its address
 * in a register, the *pointer*:
 *
 *	put the address in the pointer
 *	if it lies outside all guarded memory:
 *		the instruction
 *	otherwise:
 *		ipmon takes the order, and moves the pointer to the alias
 *		the instruction
 *		ipmon gives the order up, and moves the pointer back
 *	go on after the site
 *
 * A detour keeps its few words in the control page, and leaves the program's stack and flags alone.
 */
#include <stdlib.h>

#include "monitor/image/image.h"
#include "monitor/mapped/member.h"
#include "monitor/trace/arch/x86_64/decode.h"

#define FUNCTION_SIZE_MAX (64 * KIB)
#define REPEATS (ZYDIS_ATTRIB_HAS_REP | ZYDIS_ATTRIB_HAS_REPE | ZYDIS_ATTRIB_HAS_REPNE)
#define RANGE_TEST_SIZE 18
#define CONTROL(field) (WINDOW_CONTROL + offsetof(struct control, field))
#define TOUCH(field) CONTROL(touch.field)

const bool detours_exist = true;

/* As the processor numbers them. */
enum {
	RAX,
	RCX,
	RDX,
	RBX,
	RSP,
	RBP,
	RSI,
	RDI
};

enum {
	COMPARE = 0x3b,
	STORE = 0x89,
	LOAD = 0x8b
};

struct assembly {
	struct writer *out;
	u64 at, window;
	struct detour *detour;
	struct instruction instruction;
	u8 code[ZYDIS_MAX_INSTRUCTION_LENGTH], load[ZYDIS_MAX_INSTRUCTION_LENGTH];
	ZyanUSize code_size,
		load_size; /* The instruction with the pointer, and the lea for that. */
};

/* Ends an instruction, but for so many more bytes, with the distance to a place in the window. */
static void put_distance(struct assembly *assembly, u64 offset, unsigned more)
{
	u64 end = assembly->at + assembly->out->size + sizeof(s32) + more;

	put_bytes(assembly->out, &(s32){ (s32)(assembly->window + offset - end) }, sizeof(s32));
}

static void put_move(struct assembly *assembly, u8 opcode, u8 reg, u64 offset)
{
	put_bytes(assembly->out, (u8[]){ 0x48, opcode, (u8)(reg << 3 | 5) }, 3);
	put_distance(assembly, offset, 0);
}

static void put_set_byte(struct assembly *assembly, u64 offset, u8 value)
{
	put_bytes(assembly->out, "\xc6\x05", 2);
	put_distance(assembly, offset, 1);
	put_byte(assembly->out, value);
}

static void put_jump_through(struct assembly *assembly, u64 offset)
{
	put_bytes(assembly->out, "\xff\x25", 2);
	put_distance(assembly, offset, 0);
}

/* ipmon runs on the task's own slot, as it does for a call. */
static void put_ipmon(struct assembly *assembly, enum touch_step step)
{
	put_set_byte(assembly, TOUCH(step), (u8)step);
	put_move(assembly, STORE, RSP, TOUCH(stack));
	put_move(assembly, LOAD, RSP, CONTROL(turn));
	put_byte(assembly->out, 0xe8);
	put_distance(assembly, CODE_TOUCH, 0);
	put_move(assembly, LOAD, RSP, TOUCH(stack));
}

void detour_put_return(struct writer *out, u64 window)
{
	struct assembly assembly = { .out = out, .at = window + WINDOW_DETOURS, .window = window };

	put_ipmon(&assembly, TOUCH_RETURN);
	put_jump_through(&assembly, TOUCH(return_address));
}

static void put_step(struct assembly *assembly, enum touch_step step)
{
	const struct detour *detour = assembly->detour;

	/* A single pointer stands for both. */
	for (unsigned i = 0; i < TOUCH_POINTERS; i++)
		put_move(assembly, STORE, detour->pointers[i % detour->pointer_count],
			 TOUCH(pointers) + i * sizeof(u64));
	put_ipmon(assembly, step);
	for (unsigned i = 0; i < detour->pointer_count; i++)
		put_move(assembly, LOAD, detour->pointers[i], TOUCH(pointers) + i * sizeof(u64));
}

static bool is_branch(const struct instruction *instruction)
{
	return instruction->info.mnemonic == ZYDIS_MNEMONIC_CALL ||
	       instruction->info.mnemonic == ZYDIS_MNEMONIC_JMP;
}

static void put_restore_flags(struct assembly *assembly)
{
	put_bytes(assembly->out, "\x04\x7f\x9e", 3); /* add $0x7f, %al; sahf */
	put_move(assembly, LOAD, RAX, TOUCH(accumulator));
}

/* A branch has only loaded its target into the pointer so far. */
static void put_note_target(struct assembly *assembly)
{
	if (is_branch(&assembly->instruction))
		put_move(assembly, STORE, assembly->detour->pointers[0], TOUCH(target));
}

static void put_exit(struct assembly *assembly)
{
	const struct detour *detour = assembly->detour;
	struct writer *out = assembly->out;

	if (detour->borrows_pointer)
		put_move(assembly, LOAD, detour->pointers[0], TOUCH(scratch));
	if (assembly->instruction.info.mnemonic == ZYDIS_MNEMONIC_CALL)
		put_bytes(out, "\xff\x35\6\0\0\0", 6); /* push 6(%rip) */
	if (is_branch(&assembly->instruction))
		put_jump_through(assembly, TOUCH(target));
	else
		put_bytes(out, "\xff\x25\0\0\0\0", 6); /* jmp *0(%rip) */
	put_bytes(out, &(u64){ detour->site + detour->length }, sizeof(u64));
}

/*
 * With a count or a mask of 0, an instruction uses no memory and does not fault. Then it must be no
 * touch here either, or the stream would depend on what has been patched. False if it has neither.
 */
static bool put_test_for_nothing(struct assembly *assembly)
{
	const ZydisDecodedInstruction *info = &assembly->instruction.info;
	u8 mask = info->avx.mask.reg > ZYDIS_REGISTER_K0
			  ? (u8)(info->avx.mask.reg - ZYDIS_REGISTER_K0)
			  : 0;

	if (mask) /* kortestq */
		put_bytes(assembly->out,
			  (u8[]){ 0xc4, 0xe1, 0xf8, 0x98, (u8)(0xc0 | mask << 3 | mask) }, 5);
	else if (info->attributes & REPEATS)
		put_bytes(assembly->out, "\x48\x85\xc9", 3); /* test %rcx, %rcx */
	return mask || info->attributes & REPEATS;
}

/* Leaves where each of its jumps to the part for guarded memory ends. */
static void put_test(struct assembly *assembly, size_t jump_ends[TOUCH_POINTERS])
{
	const struct detour *detour = assembly->detour;
	struct writer *out = assembly->out;

	put_move(assembly, STORE, RAX, TOUCH(accumulator));
	put_bytes(out, "\x9f\x0f\x90\xc0", 4); /* lahf; seto %al */
	if (put_test_for_nothing(assembly))    /* jz past the rest */
		put_bytes(out, (u8[]){ 0x74, (u8)(detour->pointer_count * RANGE_TEST_SIZE) }, 2);
	for (unsigned i = 0; i < detour->pointer_count; i++) {
		put_move(assembly, COMPARE, detour->pointers[i], TOUCH(low));
		put_bytes(out, "\x72\x09", 2); /* jb past the next two */
		put_move(assembly, COMPARE, detour->pointers[i], TOUCH(high));
		put_bytes(out, "\x72\0", 2); /* jb */
		jump_ends[i] = out->size;
	}
}

static void put_all(struct assembly *assembly, enum touch_step begin)
{
	struct detour *detour = assembly->detour;
	struct writer *out = assembly->out;
	size_t jump_ends[TOUCH_POINTERS] = { 0 };

	if (detour->borrows_pointer)
		put_move(assembly, STORE, detour->pointers[0], TOUCH(scratch));
	put_bytes(out, assembly->load, assembly->load_size);
	put_test(assembly, jump_ends);
	put_restore_flags(assembly);
	put_bytes(out, assembly->code, assembly->code_size);
	put_note_target(assembly);
	put_exit(assembly);

	for (unsigned i = 0; i < detour->pointer_count; i++)
		out->start[jump_ends[i] - 1] = (u8)(out->size - jump_ends[i]);
	put_restore_flags(assembly);
	put_step(assembly, begin);
	detour->ordered_at = (u16)out->size;
	put_bytes(out, assembly->code, assembly->code_size);
	detour->after_at = (u16)out->size;
	put_set_byte(assembly, TOUCH(done), true);
	put_note_target(assembly);
	put_step(assembly, TOUCH_END);
	put_exit(assembly);
}

#define FOR_EACH_OPERAND(each, instruction)                             \
	for (const ZydisDecodedOperand *each = (instruction)->operands; \
	     each < (instruction)->operands + (instruction)->info.operand_count; each++)

static bool uses_register(const struct instruction *instruction, u8 reg)
{
	FOR_EACH_OPERAND(operand, instruction)
	if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
	    ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, operand->reg.value) ==
		    (ZydisRegister)(ZYDIS_REGISTER_RAX + reg))
		return true;
	return false;
}

/* Their mask is in a vector register, where a detour does not look. */
static bool is_masked_move(ZydisMnemonic mnemonic)
{
	return mnemonic == ZYDIS_MNEMONIC_VMASKMOVPS || mnemonic == ZYDIS_MNEMONIC_VMASKMOVPD ||
	       mnemonic == ZYDIS_MNEMONIC_VPMASKMOVD || mnemonic == ZYDIS_MNEMONIC_VPMASKMOVQ;
}

static bool is_plain_memory(const ZydisDecodedOperand *operand)
{
	return operand->mem.type == ZYDIS_MEMOP_TYPE_MEM &&
	       operand->mem.segment != ZYDIS_REGISTER_FS &&
	       operand->mem.segment != ZYDIS_REGISTER_GS &&
	       operand->mem.base != ZYDIS_REGISTER_RIP && operand->mem.base != ZYDIS_REGISTER_RSP;
}

/* Its addresses are in registers already, and it moves them on. */
static bool prepare_string(struct assembly *assembly)
{
	struct detour *detour = assembly->detour;

	FOR_EACH_OPERAND(operand, &assembly->instruction)
	{
		if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY)
			continue;
		if (!is_plain_memory(operand) || detour->pointer_count == TOUCH_POINTERS)
			return false;
		detour->pointers[detour->pointer_count++] =
			(u8)(operand->mem.base - ZYDIS_REGISTER_RAX);
	}
	assembly->code_size = detour->length;
	memcpy(assembly->code, detour->code, detour->length);
	return detour->pointer_count;
}

static bool encode(const ZydisEncoderRequest *request, u8 *code, ZyanUSize *size)
{
	*size = ZYDIS_MAX_INSTRUCTION_LENGTH;
	return ZYAN_SUCCESS(ZydisEncoderEncodeInstruction(request, code, size));
}

static bool encode_load(ZydisMnemonic mnemonic, ZydisRegister to, const ZydisEncoderOperand *from,
			u8 *code, ZyanUSize *size)
{
	ZydisEncoderRequest request = {
		.machine_mode = ZYDIS_MACHINE_MODE_LONG_64,
		.mnemonic = mnemonic,
		.operand_count = 2,
		.operands = { { .type = ZYDIS_OPERAND_TYPE_REGISTER, .reg.value = to }, *from },
	};

	request.operands[1].mem.size = sizeof(u64);
	return encode(&request, code, size);
}

/* The index of its one operand in memory, apart from the stack that a push or a call uses; or -1.
 */
static int memory_operand(const struct instruction *instruction)
{
	int found = -1;

	FOR_EACH_OPERAND(operand, instruction)
	{
		bool is_explicit = operand->visibility == ZYDIS_OPERAND_VISIBILITY_EXPLICIT;

		if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY ||
		    (!is_explicit && operand->mem.base == ZYDIS_REGISTER_RSP))
			continue;
		if (found >= 0 || !is_explicit || !is_plain_memory(operand))
			return -1;
		found = (int)(operand - instruction->operands);
	}
	return found;
}

/* The encoder could choose another form, so what it made is read back. */
static bool is_same_but_for_address(const struct assembly *assembly)
{
	const ZydisDecodedInstruction *own = &assembly->instruction.info;
	struct instruction made;

	return decode(&made, assembly->code, assembly->code_size) &&
	       made.info.mnemonic == own->mnemonic &&
	       made.info.operand_count == own->operand_count &&
	       made.info.operand_width == own->operand_width &&
	       !((made.info.attributes ^ own->attributes) & ZYDIS_ATTRIB_HAS_LOCK);
}

/* The pointer is a register that the instruction does not use, and that needs no prefix. */
static bool prepare_other(struct assembly *assembly)
{
	static const u8 spare[] = { RSI, RDI, RBX, RDX, RCX, RBP };
	const struct instruction *instruction = &assembly->instruction;
	int index = memory_operand(instruction);
	const u8 *pointer = spare;
	ZydisEncoderRequest request;

	while (pointer < spare + COUNT_OF(spare) - 1 && uses_register(instruction, *pointer))
		pointer++;
	if (index < 0 || instruction->info.meta.branch_type == ZYDIS_BRANCH_TYPE_FAR ||
	    !ZYAN_SUCCESS(ZydisEncoderDecodedInstructionToEncoderRequest(
		    &instruction->info, instruction->operands,
		    instruction->info.operand_count_visible, &request)))
		return false;
	ZydisRegister reg = (ZydisRegister)(ZYDIS_REGISTER_RAX + *pointer);
	ZydisEncoderOperand *memory = &request.operands[index];

	assembly->detour->pointers[assembly->detour->pointer_count++] = *pointer;
	assembly->detour->borrows_pointer = true;
	if (!encode_load(ZYDIS_MNEMONIC_LEA, reg, memory, assembly->load, &assembly->load_size))
		return false;
	*memory = (ZydisEncoderOperand){ .type = ZYDIS_OPERAND_TYPE_MEMORY,
					 .mem = { .base = reg, .size = memory->mem.size } };
	if (is_branch(instruction))
		return encode_load(ZYDIS_MNEMONIC_MOV, reg, memory, assembly->code,
				   &assembly->code_size);
	return encode(&request, assembly->code, &assembly->code_size) &&
	       is_same_but_for_address(assembly);
}

/* What a function of libc's does, which tells whether it is one of the string functions. */
struct traits {
	bool returns, has_frame, synchronises, is_wide, compares_bytes;
};

static void note_traits(struct traits *traits, const struct instruction *instruction)
{
	const ZydisDecodedInstruction *info = &instruction->info;
	bool returns = info->mnemonic == ZYDIS_MNEMONIC_RET;

	traits->returns |= returns;
	traits->has_frame |= !returns && uses_register(instruction, RSP);
	traits->synchronises |= info->attributes & ZYDIS_ATTRIB_HAS_LOCK ||
				info->mnemonic == ZYDIS_MNEMONIC_PAUSE ||
				info->meta.category == ZYDIS_CATEGORY_SYSCALL;
	traits->is_wide |= info->meta.category == ZYDIS_CATEGORY_STRINGOP;
	traits->compares_bytes |= info->mnemonic == ZYDIS_MNEMONIC_PCMPEQB ||
				  info->mnemonic == ZYDIS_MNEMONIC_VPCMPEQB ||
				  info->mnemonic == ZYDIS_MNEMONIC_VPCMPB ||
				  info->mnemonic == ZYDIS_MNEMONIC_PCMPISTRI;
	FOR_EACH_OPERAND(operand, instruction)
	traits->is_wide |= operand->size >= 128;
}

/* The function as the program has it, without this process's patches. */
static const u8 *read_function(struct task *task, struct range function)
{
	const struct member *member = member_of(task->process);
	u64 size = range_size(function);
	u8 *code = task_keep(task, malloc(smaller(size, FUNCTION_SIZE_MAX) + PATCH_SIZE_MAX));

	if (size > FUNCTION_SIZE_MAX || !task_read(task, code, function.start, size))
		return NULL;
	for (const struct detour *detour = member->detours;
	     detour < member->detours + member->detour_count; detour++)
		if (range_holds(function, detour->site))
			memcpy(code + (detour->site - function.start), detour->code,
			       detour->patch_size);
	return code;
}

/*
 * How often memcpy, strcmp and their like use memory depends on the processor and on how their
 * other argument is aligned, and so differs between variants. So a whole call of one is a single
 * touch. That needs its return address, which is known only if it has no frame.
 */
static bool choose_begin(struct task *task, struct range function, enum touch_step *begin)
{
	struct instruction instruction;
	struct traits traits = { 0 };

	*begin = TOUCH_BEGIN;
	if (!range_holds(member_of(task->process)->libc, function.start))
		return true;
	const u8 *code = read_function(task, function);

	for (u64 at = 0; at < range_size(function); at += instruction.info.length) {
		if (!code || !decode(&instruction, code + at, range_size(function) - at))
			return false;
		note_traits(&traits, &instruction);
	}
	if (traits.returns && traits.is_wide && !traits.has_frame && !traits.synchronises)
		*begin = TOUCH_BEGIN_FUNCTION;
	return *begin == TOUCH_BEGIN_FUNCTION || !traits.compares_bytes;
}

/* Code without unwind data may have been generated, and could be moved or rewritten. */
bool detour_put(struct task *task, struct detour *detour, struct writer *out, u64 at)
{
	struct assembly assembly = {
		.out = out, .at = at, .window = task->seat.window, .detour = detour
	};
	const ZydisDecodedInstruction *info = &assembly.instruction.info;
	struct range function = site_function(task, detour->site);
	u64 size = smaller(function.end - detour->site, sizeof(detour->code));
	enum touch_step begin;

	if (!function.start || !task_read(task, detour->code, detour->site, size) ||
	    !decode(&assembly.instruction, detour->code, size) || info->address_width != 64 ||
	    is_masked_move(info->mnemonic) || !choose_begin(task, function, &begin))
		return false;
	detour->length = info->length;
	if (!(info->meta.category == ZYDIS_CATEGORY_STRINGOP ? prepare_string(&assembly)
							     : prepare_other(&assembly)))
		return false;
	put_all(&assembly, begin);
	return true;
}

void detour_restore_registers(const struct detour *detour, const struct touch *touch, u64 offset,
			      struct registers *registers)
{
	struct user_regs_struct *all = &registers->all;
	unsigned long long *const values[] = { &all->rax, &all->rcx, &all->rdx, &all->rbx,
					       &all->rsp, &all->rbp, &all->rsi, &all->rdi };

	if (detour->borrows_pointer)
		*values[detour->pointers[0]] = touch->scratch;
	else if (offset == detour->ordered_at)
		for (unsigned i = 0; i < detour->pointer_count; i++)
			*values[detour->pointers[i]] -= touch->shifts[i];
}
