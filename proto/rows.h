/* The rows' numbers. They travel in records, so they are the same on every ISA. */
#pragma once

enum row_number {
#define CALL_ROW(row, ...) row,
#define COMMAND_ROW(row, ...) row,
#include "proto/calls.def"
	ROW_COUNT,
};
