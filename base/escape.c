#include "base/escape.h"

#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>
#include <wctype.h>

#include "base/error.h"

static bool is_inert(wchar_t c)
{
	bool reorders = c == 0x61c || c == 0x200e || c == 0x200f || (c >= 0x2028 && c <= 0x202e) ||
			(c >= 0x2066 && c <= 0x2069);

	return iswprint((wint_t)c) && !reorders;
}

char *escape(const void *bytes, size_t size)
{
	static locale_t utf8;
	const char *in = bytes, *end = in + size;
	char *text = must(malloc(4 * size + 1)), *out = text;

	if (!utf8)
		utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
	locale_t before = uselocale(utf8);

	while (in < end) {
		mbstate_t state = { 0 };
		wchar_t c;
		size_t length = mbrtowc(&c, in, (size_t)(end - in), &state);

		if (length >= 1 && length <= 4 && is_inert(c)) {
			out = mempcpy(out, in, length);
			in += length;
		} else {
			out += sprintf(out, "\\x%02x", (u8)*in++);
		}
	}
	*out = '\0';
	uselocale(before);
	return text;
}
