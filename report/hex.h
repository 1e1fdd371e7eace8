/* Bytes as hexadecimal text. For report/. */
#pragma once

#include "base/types.h"

/* Two lower-case digits a byte, for the caller to free. */
char *hex_encode(const u8 *bytes, size_t size);
