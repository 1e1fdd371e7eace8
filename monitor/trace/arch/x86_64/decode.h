/* One decoded instruction. For monitor/arch/x86_64/. */
#pragma once

#include <Zydis/Zydis.h>

#include "base/types.h"

struct instruction {
	ZydisDecodedInstruction info;
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

static inline bool decode(struct instruction *instruction, const u8 *code, size_t size)
{
	ZydisDecoder decoder;

	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	return ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, code, size, &instruction->info,
						   instruction->operands));
}

static inline bool enters_kernel(const struct instruction *instruction)
{
	ZydisInstructionCategory category = instruction->info.meta.category;

	return category == ZYDIS_CATEGORY_SYSCALL || category == ZYDIS_CATEGORY_INTERRUPT ||
	       category == ZYDIS_CATEGORY_SYSTEM;
}
