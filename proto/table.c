#include "proto/table.h"

#include "proto/calls/constants.h"
#include "proto/calls/notation.h"

/*
 * A command's flags must gain ROW_COMMAND whether or not it has an IS(). So each extra is a pair
 * of flags and other initialisers, and a row is padded to two extras with empty ones.
 */
#define LIST(...) __VA_ARGS__
#define FLAGS_OF(flags, ...) (flags)
#define REST_OF(flags, ...) __VA_ARGS__
#define EXTRAS(kind, arguments, a, b, ...) \
	.args = { LIST arguments }, .flags = (kind) | FLAGS_OF a | FLAGS_OF b, REST_OF a REST_OF b

const struct row rows[ROW_COUNT] = {
#define CALL_ROW(row, text, by, at, ...) \
	[row] = { .name = text,          \
		  .executor = BY_##by,   \
		  .level = LEVEL_##at,   \
		  EXTRAS(0, __VA_ARGS__, IS(0), IS(0), ) },
#define COMMAND_ROW(row, text, call, value, by, at, ...) \
	[row] = { .name = text,                          \
		  .executor = BY_##by,                   \
		  .level = LEVEL_##at,                   \
		  .command = (value),                    \
		  EXTRAS(ROW_COMMAND, __VA_ARGS__, IS(0), IS(0), ) },
#include "proto/calls.def"
};

#define COMMAND_BITS 48
#define COMMAND_KEY(row, command) ((u64)(row) << COMMAND_BITS | (command))

/* As a switch, the search is a binary one and a command that is listed twice does not compile. */
static u16 command_row(u16 parent, u64 command)
{
	if (command >> COMMAND_BITS)
		return parent;
	switch (COMMAND_KEY(parent, command)) {
#define CALL_ROW(...)
#define COMMAND_ROW(row, text, call, value, ...) \
	case COMMAND_KEY(call, value):           \
		return row;
#include "proto/calls.def"
	default:
		return parent;
	}
}

/* The kernel takes every selector as 32 bits, so the upper half of its register must not count. */
static u64 command_of(enum selector selector, const u64 args[CALL_ARGS])
{
	if (selector == SELECT_FUTEX)
		return (u32)args[1] & (u32)FUTEX_CMD_MASK;
	if (selector == SELECT_OPTION)
		return OPTION((u32)args[1], (u32)args[2]);
	return (u32)args[selector - SELECT_ARG0];
}

void table_decode(struct decoded *call, s64 number, const u64 registers[CALL_ARGS])
{
	abi_decode(call, number, registers);

	enum selector selector = rows[call->row].selector;

	if (selector != SELECT_NONE)
		call->row = command_row(call->row, command_of(selector, call->args));
}

u64 table_command(const struct decoded *call)
{
	return command_of(rows[call->row].selector, call->args);
}
