#include "report/side.h"

#include "report/divergence.h"

#define ENTRY_SHOWN_MAX (256 * KIB)

static ProtobufCBinaryData bytes_of(const u8 *bytes, u64 size)
{
	return (ProtobufCBinaryData){ size, (u8 *)bytes };
}

void side_set_call(Dmvx__Side *side, u32 row, const u8 *entry, u64 size)
{
	MESSAGE_SET(side, row, row);
	MESSAGE_SET(side, entry, bytes_of(entry, smaller(size, ENTRY_SHOWN_MAX)));
}

void side_set_data(Dmvx__Side *side, const u8 *bytes, u64 size)
{
	MESSAGE_SET(side, data_size, size);
	if (bytes)
		MESSAGE_SET(side, data, bytes_of(bytes, size));
}

static void cut_data(Dmvx__Side *side, u64 from, u64 size)
{
	from = smaller(from, side->data.len);
	MESSAGE_SET(side, data_offset, side->data_offset + from);
	if (side->data.len)
		side->data = bytes_of(side->data.data + from, smaller(size, side->data.len - from));
}

/* Keeps what lies around the first difference, once both outputs are at hand. */
void side_trim_data(Dmvx__Side *leader, Dmvx__Side *follower, u64 most_alone)
{
	bool both = leader->has_data && follower->has_data;
	u64 same = 0, shared = both ? smaller(leader->data.len, follower->data.len) : 0;

	while (same < shared && leader->data.data[same] == follower->data.data[same])
		same++;
	u64 from = same - smaller(same, SIDE_DATA_MAX / 2);

	if (leader->has_data)
		cut_data(leader, from, both ? SIDE_DATA_MAX : most_alone);
	if (follower->has_data)
		cut_data(follower, from, both ? SIDE_DATA_MAX : most_alone);
}
