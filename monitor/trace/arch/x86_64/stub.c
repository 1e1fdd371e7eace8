/* A trap's stub. It touches neither the program's stack nor its registers or flags. */
#include "monitor/trace/arch/x86_64/decode.h"
#include "monitor/trace/internal.h"
#include "monitor/trace/trap.h"

#define JUMP_SIZE 5
#define SHAPE_INSTRUCTIONS 4
#define X87_WORDS 32

/* In the data page, after struct stub_data. */
#define SAVED_AT 32 /* rax and rcx */
#define FXSAVE_AT 64
#define VECTORS_AT (FXSAVE_AT + offsetof(struct user_fpregs_struct, st_space))

#define LOAD 0x8b
#define SUBTRACT 0x2b

#define DR7_ENABLE 0x1
#define DR7_WRITE_OF_FOUR 0xd0000

#define PUT(builder, text) put_bytes(&(builder)->out, text, sizeof(text) - 1)

struct builder {
	struct writer out;
	u64 start, data;
};

const bool stubs_are_supported = true;

void cpu_state_get(const struct tracee *tracee, struct cpu_state *cpu)
{
	const struct user_regs_struct *r = &tracee->site.all;
	struct user_fpregs_struct vectors = { 0 };

	*cpu = (struct cpu_state){ .general = { r->rax, r->rcx, r->rdx, r->rbx, r->rsp, r->rbp,
						r->rsi, r->rdi, r->r8, r->r9, r->r10, r->r11,
						r->r12, r->r13, r->r14, r->r15, r->rip,
						r->fs_base } };
	ptrace(PTRACE_GETFPREGS, tracee->tid, NULL, &vectors);
	memcpy(cpu->vector, vectors.st_space, sizeof(vectors.st_space));
	memcpy(cpu->vector + X87_WORDS, vectors.xmm_space, sizeof(vectors.xmm_space));
}

/*
 * The jump may cover several instructions, and the program may branch to any of them. So each byte
 * of its distance is an instruction that faults.
 */
u64 stub_address(u64 pc, unsigned choice)
{
	static const u8 faulting[] = { 0xcc, 0x06, 0x07, 0x0e, 0x16, 0x17, 0x1e, 0x1f, 0x27, 0xf4 };

	return choice < COUNT_OF(faulting)
		       ? pc + JUMP_SIZE + (u64)(s32)(faulting[choice] * 0x01010101U)
		       : 0;
}

static bool decode_at(const struct tracee *tracee, u64 pc, struct instruction *instruction,
		      u8 code[ZYDIS_MAX_INSTRUCTION_LENGTH])
{
	size_t size = ZYDIS_MAX_INSTRUCTION_LENGTH;

	if (!tracee_read(tracee, code, pc, size)) {
		size = smaller(size, page_size() - pc % page_size());
		if (!tracee_read(tracee, code, pc, size))
			return false;
	}
	return decode(instruction, code, size);
}

static u64 here(const struct builder *builder)
{
	return builder->start + builder->out.size;
}

/* Ends an instruction. */
static void put_distance(struct builder *builder, u64 target)
{
	s64 distance = (s64)(target - (here(builder) + sizeof(s32)));

	builder->out.failed |= distance != (s32)distance;
	put_bytes(&builder->out, &distance, sizeof(s32));
}

/* That operation on rcx, with one of the general registers. */
static void put_operation(struct builder *builder, u8 opcode, unsigned source)
{
	if (source >= 2 && source < CPU_PC) {
		put_bytes(&builder->out,
			  (u8[]){ (u8)(0x48 | source >> 3), opcode, (u8)(0xc8 | (source & 7)) }, 3);
		return;
	}
	put_bytes(&builder->out, (u8[]){ 0x48, opcode, 0x0d }, 3);
	put_distance(builder,
		     builder->data + (source == CPU_PC	  ? offsetof(struct stub_data, pc)
				      : source == CPU_TLS ? offsetof(struct stub_data, tls)
							  : SAVED_AT + source * sizeof(u64)));
}

static void load_vector(struct builder *builder, unsigned word)
{
	unsigned xmm = (word - X87_WORDS) / 4;

	if (word < X87_WORDS) {
		PUT(builder, "\x0f\xae\x05"); /* fxsave */
		put_distance(builder, builder->data + FXSAVE_AT);
	} else {
		put_bytes(&builder->out, /* movups */
			  (u8[]){ xmm < 8 ? 0x40 : 0x44, 0x0f, 0x11, (u8)(5 | (xmm & 7) << 3) }, 4);
		put_distance(builder, builder->data + VECTORS_AT + (word & ~3U) * sizeof(u32));
	}
	PUT(builder, "\x8b\x0d"); /* mov ..., %ecx */
	put_distance(builder, builder->data + VECTORS_AT + word * sizeof(u32));
}

static void put_term(struct builder *builder, const struct term *term, u64 otherwise)
{
	if (term->kind == TERM_VECTOR)
		load_vector(builder, term->base);
	else
		put_operation(builder, LOAD, term->base);
	if (term->kind == TERM_HIGH)
		PUT(builder, "\x48\xc1\xe9\x20"); /* shr $32, %rcx */
	if (term->kind == TERM_DISTANCE)
		put_operation(builder, SUBTRACT, (unsigned)term->offset);
	if (term->kind == TERM_MEMORY) {
		PUT(builder, "\x8b\x89"); /* mov offset(%rcx), %ecx */
		put_bytes(&builder->out, &term->offset, sizeof(term->offset));
	}
	PUT(builder, "\x81\xe1"); /* and $mask, %ecx */
	put_bytes(&builder->out, &term->mask, sizeof(term->mask));
	PUT(builder, "\x81\xf9"); /* cmp $value, %ecx */
	put_bytes(&builder->out, &term->value, sizeof(term->value));
	PUT(builder, "\x0f\x85"); /* jne */
	put_distance(builder, otherwise);
}

static void put_save(struct builder *builder)
{
	PUT(builder, "\x48\x89\x05"); /* mov %rax, ... */
	put_distance(builder, builder->data + SAVED_AT);
	PUT(builder, "\x48\x89\x0d"); /* mov %rcx, ... */
	put_distance(builder, builder->data + SAVED_AT + sizeof(u64));
	PUT(builder, "\x9f\x0f\x90\xc0"); /* lahf; seto %al */
}

static void put_restore(struct builder *builder)
{
	PUT(builder, "\x04\x7f\x9e\x48\x8b\x05"); /* add $0x7f, %al; sahf; mov ..., %rax */
	put_distance(builder, builder->data + SAVED_AT);
	put_operation(builder, LOAD, 1);
}

/* A call would leave the stub's address on the stack. */
static bool put_copy(struct builder *builder, const struct instruction *instruction, const u8 *code,
		     u64 pc)
{
	const ZydisDecodedInstruction *info = &instruction->info;
	u8 kind = info->opcode & 0xf0, *copy = builder->out.start + builder->out.size;
	s64 distance = info->raw.disp.value - (s64)(here(builder) - pc);

	if (enters_kernel(instruction) || info->meta.category == ZYDIS_CATEGORY_CALL ||
	    info->mnemonic == ZYDIS_MNEMONIC_PUSHFQ)
		return false;
	if (info->raw.imm[0].is_relative) {
		if (info->mnemonic == ZYDIS_MNEMONIC_JMP)
			PUT(builder, "\xe9");
		else if (kind == 0x70 || kind == 0x80)
			put_bytes(&builder->out, (u8[]){ 0x0f, 0x80 | (info->opcode & 0x0f) }, 2);
		else
			return false;
		put_distance(builder, pc + info->length + (u64)info->raw.imm[0].value.s);
		return true;
	}
	put_bytes(&builder->out, code, info->length);
	if (!(info->attributes & ZYDIS_ATTRIB_IS_RELATIVE) || builder->out.failed)
		return true;
	memcpy(copy + info->raw.disp.offset, &distance, sizeof(s32));
	return distance == (s32)distance;
}

/* What follows a return or an indirect jump may be data. */
static bool may_end_code(const struct instruction *instruction)
{
	ZydisInstructionCategory category = instruction->info.meta.category;

	return category == ZYDIS_CATEGORY_RET ||
	       (category == ZYDIS_CATEGORY_UNCOND_BR && !instruction->info.raw.imm[0].is_relative);
}

static bool put_displaced(struct builder *builder, const struct tracee *tracee, u64 start,
			  struct stub *stub)
{
	u8 code[ZYDIS_MAX_INSTRUCTION_LENGTH];
	struct instruction instruction;
	bool has_left = false;
	u64 pc = start;

	for (stub->displaced_count = 0;; stub->displaced_count++) {
		stub->displaced[stub->displaced_count].original = pc;
		stub->displaced[stub->displaced_count].copy = here(builder);
		if (pc - start >= JUMP_SIZE || has_left)
			break;
		if (!decode_at(tracee, pc, &instruction, code) ||
		    !put_copy(builder, &instruction, code, pc))
			return false;
		pc += instruction.info.length;
		has_left = instruction.info.mnemonic == ZYDIS_MNEMONIC_JMP;
		if (pc - start < JUMP_SIZE && may_end_code(&instruction))
			return false;
	}
	PUT(builder, "\xe9");
	put_distance(builder, pc);
	return !builder->out.failed;
}

static struct builder builder_for(struct stub *stub, u64 start)
{
	return (struct builder){ .out = { .start = stub->code, .room = sizeof(stub->code) },
				 .start = start,
				 .data = (start & ~(page_size() - 1)) + STUB_DATA_AT };
}

/* Takes the places that it branches to from the stub, and leaves the true ones there. */
static struct builder put_checks(const struct trap *trap, struct stub *stub, u64 *springs)
{
	struct builder builder = builder_for(stub, trap->stub);

	put_save(&builder);
	PUT(&builder, "\x48\xff\x0d"); /* decq left */
	put_distance(&builder, builder.data + offsetof(struct stub_data, left));
	if (trap->term_count)
		PUT(&builder, "\x0f\x84"); /* jz */
	else
		PUT(&builder, "\x0f\x85"); /* jnz */
	put_distance(&builder, trap->term_count ? *springs : stub->passed);
	for (u32 i = 0; i < trap->term_count; i++)
		put_term(&builder, &trap->terms[i], stub->passed);
	*springs = here(&builder);
	put_restore(&builder);
	stub->sprung = here(&builder);
	PUT(&builder, "\xcc");
	stub->passed = here(&builder);
	put_restore(&builder);
	return builder;
}

bool stub_build(const struct tracee *tracee, const struct trap *trap, struct stub *stub)
{
	u32 distance = (u32)(trap->stub - trap->address - JUMP_SIZE);
	u64 springs = stub->passed = trap->stub;

	put_checks(trap, stub, &springs);
	struct builder builder = put_checks(trap, stub, &springs);
	bool fits = put_displaced(&builder, tracee, trap->address, stub);

	stub->size = builder.out.size;
	stub->jump_size = JUMP_SIZE;
	stub->jump[0] = 0xe9;
	memcpy(stub->jump + 1, &distance, sizeof(distance));
	return fits;
}

unsigned stub_displaces(const struct tracee *tracee, u64 pc)
{
	struct stub stub;
	struct builder builder = builder_for(&stub, pc);

	return put_displaced(&builder, tracee, pc, &stub) ? stub.displaced_count : 0;
}

u64 code_shape(const struct tracee *tracee, u64 pc)
{
	u8 code[ZYDIS_MAX_INSTRUCTION_LENGTH];
	struct instruction instruction;
	u64 shape = 0;

	for (unsigned i = 0; i < SHAPE_INSTRUCTIONS && decode_at(tracee, pc, &instruction, code);
	     i++) {
		shape = shape << 16 | (u64)instruction.info.opcode << 8 |
			(u64)instruction.info.raw.modrm.reg << 4 | instruction.info.length;
		pc += instruction.info.length;
	}
	return shape;
}

u64 fault_place(const struct tracee *tracee)
{
	const siginfo_t *fault = &tracee->signals.fault;

	return registers_pc(&tracee->now) -
	       (fault->si_signo == SIGTRAP && fault->si_code == SI_KERNEL);
}

static bool poke_debug_register(const struct tracee *tracee, unsigned number, u64 value)
{
	return !ptrace(PTRACE_POKEUSER, tracee->tid,
		       offsetof(struct user, u_debugreg) + number * sizeof(u64), value);
}

bool debug_register_set(const struct tracee *tracee, const struct trap *trap)
{
	/* The kernel checks an address against the length that the register was last used with. */
	if (!trap)
		return poke_debug_register(tracee, 7, 0) && poke_debug_register(tracee, 0, 0) &&
		       poke_debug_register(tracee, 7, DR7_ENABLE) &&
		       poke_debug_register(tracee, 7, 0);
	return poke_debug_register(tracee, 0, trap->address) &&
	       poke_debug_register(tracee, 7,
				   DR7_ENABLE | (trap->kind == TRAP_WRITE ? DR7_WRITE_OF_FOUR : 0));
}
