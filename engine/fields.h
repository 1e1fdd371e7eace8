/* What the kernel makes of one field of a structure. For the engine. */
#pragma once

#include <string.h>
#include <sys/stat.h>

#include "proto/table.h"

#define ACTION_HAS_RESTORER 0x04000000UL

static inline bool field_is_array(const struct field *field)
{
	return field->flags & (FIELD_BYTES | FIELD_STRING);
}

/* Whether the rest of the structure makes the kernel use the field. */
static inline bool field_applies(const struct field *field, const u8 *structure)
{
	u32 word;

	if (!(field->if_any | field->if_none))
		return true;
	memcpy(&word, structure + field->decider, sizeof(word));
	return (!field->if_any || word & field->if_any) && !(word & field->if_none);
}

/* How many bytes of a field the kernel uses, if any. A string's NUL is not counted. */
u64 field_length(const struct field *field, const u8 *structure);

static inline s64 field_value(const struct field *field, const u8 *structure)
{
	unsigned unused = 64 - 8U * field->size;
	u64 value = 0;

	if (field->flags & FIELD_SECONDS) {
		memcpy(&value, structure + field->offset + sizeof(value), sizeof(value));
		if (value == UTIME_NOW || value == UTIME_OMIT)
			return 0;
	}
	memcpy(&value, structure + field->offset, field->size);
	if (field->flags & FIELD_ACTION)
		value &= ~ACTION_HAS_RESTORER;
	if (field->flags & FIELD_SIGNED)
		return (s64)(value << unused) >> unused;
	return (s64)(field->flags & FIELD_ADDRESS ? smaller(value, ADDRESS_FLOOR) : value);
}

#define FOR_EACH_FIELD(field, layout)                      \
	for (const struct field *field = (layout)->fields; \
	     field < (layout)->fields + LAYOUT_FIELDS && field->size; field++)
