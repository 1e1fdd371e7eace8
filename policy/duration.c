#include "policy/duration.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

static const struct {
	const char *name;
	u32 ms;
} units[] = { { "ms", 1 }, { "s", 1000 }, { "m", 60 * 1000 }, { "h", 60 * 60 * 1000 } };

static u32 unit_ms(const char *name)
{
	for (size_t i = 0; i < COUNT_OF(units); i++)
		if (!strcasecmp(name, units[i].name))
			return units[i].ms;
	return 0;
}

bool duration_parse(const char *text, u32 *ms, struct error *error)
{
	char *end;
	u64 count = strtoull(text, &end, 10);
	/* Only zero means the same in every unit. */
	u32 unit = !count && !*end ? 1 : unit_ms(end + strspn(end, " \t"));

	if (!isdigit((u8)text[0]) || !unit)
		return fail(error,
			    "\"%.80s\" is not a duration; give a whole number and a unit, "
			    "as in 500ms, 10s or 2m",
			    text);
	if (count > DURATION_MAX_MS / unit)
		return fail(error, "\"%.80s\" is longer than the limit of 24 hours", text);
	*ms = (u32)count * unit;
	return true;
}
