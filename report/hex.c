#include "report/hex.h"

#include <stdlib.h>

#include "base/error.h"

char *hex_encode(const u8 *bytes, size_t size)
{
	static const char digits[] = "0123456789abcdef";
	char *text = must(calloc(size + 1, 2));

	for (size_t i = 0; i < size; i++) {
		text[2 * i] = digits[bytes[i] >> 4];
		text[2 * i + 1] = digits[bytes[i] & 15];
	}
	return text;
}
