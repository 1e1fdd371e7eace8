/* What one instruction will write, and the registers that the general set leaves out. */
#include "monitor/trace/arch/x86_64/decode.h"
#include "monitor/trace/internal.h"

static bool address_of(const struct instruction *instruction, const ZydisDecodedOperand *operand,
		       const struct user_regs_struct *r, u64 *address)
{
	const u64 values[] = { r->rax, r->rcx, r->rdx, r->rbx, r->rsp, r->rbp, r->rsi, r->rdi,
			       r->r8,  r->r9,  r->r10, r->r11, r->r12, r->r13, r->r14, r->r15 };
	static ZydisRegisterContext context;

	for (size_t i = 0; i < COUNT_OF(values); i++) {
		context.values[ZYDIS_REGISTER_RAX + i] = values[i];
		context.values[ZYDIS_REGISTER_EAX + i] = (u32)values[i];
	}
	if (operand->mem.type != ZYDIS_MEMOP_TYPE_MEM ||
	    !ZYAN_SUCCESS(ZydisCalcAbsoluteAddressEx(&instruction->info, operand, r->rip, &context,
						     address)))
		return false;
	if (operand->mem.segment == ZYDIS_REGISTER_FS)
		*address += r->fs_base;
	if (operand->mem.segment == ZYDIS_REGISTER_GS)
		*address += r->gs_base;
	/* A push or a call writes below the stack pointer that it starts with. */
	if (operand->visibility == ZYDIS_OPERAND_VISIBILITY_HIDDEN &&
	    operand->mem.base == ZYDIS_REGISTER_RSP)
		*address -= operand->size / 8U;
	return true;
}

bool step_predict(struct tracee *tracee, struct step *step)
{
	const struct user_regs_struct *r = &tracee->now.all;
	u8 code[ZYDIS_MAX_INSTRUCTION_LENGTH];
	size_t size = sizeof(code);
	struct instruction instruction;

	if (!tracee_read(tracee, code, r->rip, size))
		size = smaller(size, page_size() - r->rip % page_size());
	/* pushf would show the program the trap flag. */
	if ((size < sizeof(code) && !tracee_read(tracee, code, r->rip, size)) ||
	    !decode(&instruction, code, size) || enters_kernel(&instruction) ||
	    instruction.info.mnemonic == ZYDIS_MNEMONIC_PUSHFQ ||
	    instruction.info.mnemonic == ZYDIS_MNEMONIC_CPUID)
		return false;
	step->read = step->count = 0;
	for (const ZydisDecodedOperand *operand = instruction.operands;
	     operand < instruction.operands + instruction.info.operand_count; operand++) {
		if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY)
			continue;
		if (operand->actions == ZYDIS_OPERAND_ACTION_READ &&
		    operand->visibility != ZYDIS_OPERAND_VISIBILITY_HIDDEN)
			address_of(&instruction, operand, r, &step->read);
		if (!(operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
			continue;
		if (step->count == STEP_WRITES_MAX ||
		    !address_of(&instruction, operand, r, &step->writes[step->count].address))
			return false;
		step->writes[step->count++].size = operand->size / 8U;
	}
	return true;
}

u64 step_hash_vectors(pid_t tid)
{
	struct user_fpregs_struct vectors = { 0 };
	u64 digest[DIGEST_SIZE / sizeof(u64)];

	ptrace(PTRACE_GETFPREGS, tid, NULL, &vectors);
	digest_compute((u8 *)digest, &vectors, sizeof(vectors), 0);
	return digest[0];
}
