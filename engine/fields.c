#include "engine/fields.h"

#include <net/if_arp.h>

/* A device decides the length, but no call tells it. Other types have none or fill the field. */
static u64 hardware_length(u16 type)
{
	switch (type) {
	case ARPHRD_ETHER:
	case ARPHRD_LOOPBACK:
	case ARPHRD_IEEE802:
	case ARPHRD_IEEE80211:
	case ARPHRD_IEEE80211_RADIOTAP:
		return 6;
	case ARPHRD_TUNNEL:
	case ARPHRD_SIT:
	case ARPHRD_IPGRE:
		return 4;
	default:
		return UINT16_MAX;
	}
}

u64 field_length(const struct field *field, const u8 *structure)
{
	u64 length = 0;
	u16 decider;

	memcpy(&decider, structure + field->decider, sizeof(decider));
	if (field->flags & FIELD_COUNTED)
		return smaller(field->size, decider);
	if (field->flags & FIELD_HARDWARE)
		return smaller(field->size, hardware_length(decider));
	if (!(field->flags & FIELD_STRING))
		return field->size;
	while (length < field->size && structure[field->offset + length])
		length++;
	return length;
}
