/* Carries what the kernel wrote into messages: their data, addresses and control messages. */
#include "engine/transfer.h"

#define MEMBER(at, name) (at) + offsetof(struct msghdr, name), sizeof(((struct msghdr *)0)->name)

/* The last control message may lack some or all of its padding. */
static struct item measure_control(const struct arg *arg, const u8 *control, u64 left)
{
	struct cmsghdr header;

	(void)arg;
	if (left < sizeof(header))
		return (struct item){ 0 };
	memcpy(&header, control, sizeof(header));
	u64 size = smaller(CMSG_ALIGN(header.cmsg_len), left);

	return (struct item){ .gap_start = header.cmsg_len, .gap_end = size, .size = size };
}

void carry_message(struct transfer *t, const struct arg *arg, u64 index, u64 size)
{
	u64 messages = argument(t->call, argument_index(t->call, arg));
	u64 at = messages + index * sizeof(struct mmsghdr);
	struct msghdr message;

	if (!argument_message(t->call, messages, index, &message))
		return;
	carry_vectors(t, (u64)message.msg_iov, message.msg_iovlen, size);
	if (message.msg_name)
		carry_name(t, (u64)message.msg_name, carry_integer(t, MEMBER(at, msg_namelen)),
			   t->call->name_rooms[index]);
	u64 used = carry_integer(t, MEMBER(at, msg_controllen));

	if (message.msg_control)
		carry_items(t, arg, (u64)message.msg_control, smaller(used, message.msg_controllen),
			    measure_control);
	carry_integer(t, MEMBER(at, msg_flags));
}

void carry_messages(struct transfer *t, const struct arg *arg)
{
	u64 at =
		argument(t->call, argument_index(t->call, arg)) + offsetof(struct mmsghdr, msg_len);
	u64 count = smaller((u64)t->call->result, argument_messages(t->call, arg));

	for (u64 i = 0; i < count; i++) {
		u64 size = carry_integer(t, at + i * sizeof(struct mmsghdr), sizeof(u32));

		if (i)
			guide_next_message(t);
		if (arg->kind == ARG_MMSG_OUT)
			carry_message(t, arg, i, size);
	}
}
