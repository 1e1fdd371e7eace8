#include "base/size.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* 0 if it is none. */
static u64 unit_named(const char *name)
{
	static const char prefixes[] = "KMGT";
	const char *prefix = *name ? strchr(prefixes, toupper((u8)*name)) : NULL;

	if (!*name || !strcasecmp(name, "B"))
		return 1;
	if (!prefix || (name[1] && strcasecmp(name + 1, "iB") != 0))
		return 0;
	return KIB << 10 * (prefix - prefixes);
}

bool size_parse(const char *text, u64 *bytes, struct error *error)
{
	char *end;

	errno = 0;
	u64 count = strtoull(text, &end, 10), unit = unit_named(end + strspn(end, " \t"));

	if (!isdigit((u8)text[0]) || !unit)
		return fail(
			error,
			"\"%.80s\" is not a size; give a whole number and a unit, as in 512KiB, "
			"100MiB or 10GiB",
			text);
	return (!errno && !__builtin_mul_overflow(count, unit, bytes)) ||
	       fail(error, "\"%.80s\" is too large", text);
}
