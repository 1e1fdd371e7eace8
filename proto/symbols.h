/* Single values as people know them. For proto/print.c, which escapes the text afterwards. */
#pragma once

#include <stdio.h>

#include "base/types.h"

/* Prints to a stream in memory, whose errors show when it is closed. */
void emit(FILE *out, const char *format, ...) PRINTF_LIKE(2);

void emit_signal(FILE *out, s64 number);
void emit_signal_set(FILE *out, u64 set);

/* Takes the flags as records hold them. */
void emit_open_flags(FILE *out, u64 flags);

/* Quoted and cut after "most" bytes; or, redacted, only their number. */
void emit_text(FILE *out, const u8 *bytes, size_t size, size_t most, bool redact);

/* Redacting keeps the family and the port. */
void emit_socket_address(FILE *out, const u8 *bytes, size_t size, bool redact);
