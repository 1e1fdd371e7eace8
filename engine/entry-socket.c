/* The parts of an entry that only sockets have: addresses, messages and control messages. */
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <netpacket/packet.h>
#include <sys/syscall.h>
#include <sys/un.h>

#include <linux/netlink.h>

#include "engine/entry.h"
#include "engine/host.h"

#define ETHERNET_ADDRESS_SIZE 6

/* Link-local and multicast addresses start with this byte or a higher one. */
#define FIRST_SCOPED_BYTE 0xfe

union address {
	sa_family_t family;
	struct sockaddr_un local;
	struct sockaddr_in6 inet6;
	struct sockaddr_nl netlink;
	struct sockaddr_ll packet;
	u8 bytes[NAME_SIZE_MAX];
};

/* An abstract name counts to its last byte. */
static u64 local_length(const union address *address)
{
	u64 end = offsetof(struct sockaddr_un, sun_path);

	while (end < sizeof(*address) && address->bytes[end])
		end++;
	return address->local.sun_path[0] ? end : sizeof(*address);
}

/*
 * Programs leave stack residue in the parts of an address that the kernel does not read. Clears
 * those, and returns the length after which nothing counts.
 */
static u64 clear_ignored(union address *address, u16 row)
{
	switch (address->family) {
	case AF_UNSPEC:
		return row == ROW_connect ? sizeof(address->family) : sizeof(*address);
	case AF_UNIX:
		return local_length(address);
	case AF_INET:
		return offsetof(struct sockaddr_in, sin_zero);
	case AF_INET6:
		if (row == ROW_bind)
			address->inet6.sin6_flowinfo = 0;
		if (address->inet6.sin6_addr.s6_addr[0] < FIRST_SCOPED_BYTE)
			address->inet6.sin6_scope_id = 0;
		return sizeof(address->inet6);
	case AF_NETLINK:
		/* The kernel does use this one, as the socket's own name, but any value will do. */
		if (row == ROW_bind)
			address->netlink.nl_pid = 0;
		address->netlink.nl_pad = 0;
		return sizeof(address->netlink);
	case AF_PACKET:
		address->packet.sll_hatype = address->packet.sll_pkttype = 0;
		if (row == ROW_bind)
			return offsetof(struct sockaddr_ll, sll_hatype);
		return offsetof(struct sockaddr_ll, sll_addr) +
		       larger(address->packet.sll_halen, ETHERNET_ADDRESS_SIZE);
	default:
		return sizeof(*address);
	}
}

/* Only if the kernel would take the program's own length, since it is given the list's. */
static const struct back_end *find_back_end(const struct back_ends *list, union address *address,
					    u64 used, u64 size)
{
	if (address->family == AF_UNIX && size > sizeof(struct sockaddr_un))
		return NULL;
	memset((u8 *)address + used, 0, sizeof(*address) - used);
	for (u32 i = 0; i < list->count; i++)
		if (size >= list->each[i].size &&
		    !memcmp(address, list->each[i].address, BACK_END_SIZE))
			return &list->each[i];
	return NULL;
}

bool entry_put_address(struct call *call, struct writer *out, u64 from, u64 size)
{
	union address address;

	memset(&address, 0, sizeof(address));
	if (size > sizeof(address) || !host_read(call, &address, from, size))
		return false;
	u64 used = smaller(size, clear_ignored(&address, call->decoded.row));

	put_bytes(out, &address, used);
	if (call->row->hook == HOOK_CONNECT)
		call->back_end = find_back_end(&call->seat->plan->back_ends, &address, used, size);
	return true;
}

static bool put_control_data(struct call *call, struct writer *out, const struct cmsghdr *header,
			     u64 from)
{
	u64 size = header->cmsg_len - sizeof(*header);
	u8 layout = LAYOUT_none;

	if (header->cmsg_level == SOL_IP && header->cmsg_type == IP_PKTINFO)
		layout = LAYOUT_in_pktinfo;
	else if (header->cmsg_level == SOL_IPV6 && header->cmsg_type == IPV6_PKTINFO)
		layout = LAYOUT_in6_on_interface;
	return entry_put_value(call, out, &layouts[layout], from,
			       layout ? smaller(size, layouts[layout].size) : size);
}

/*
 * One by one, because the padding between control messages is whatever was there. The kernel
 * refuses a size above INT32_MAX, and stops at a length that does not fit.
 */
static bool put_controls(struct call *call, struct writer *out, u64 from, u64 size)
{
	struct cmsghdr header;

	if (!size || size > INT32_MAX)
		return true;
	if (size > POINTEE_SIZE_MAX || !host_read(call, &header, from + size - 1, 1))
		return false;
	for (u64 at = 0; at + sizeof(header) <= size; at += CMSG_ALIGN(header.cmsg_len)) {
		if (!host_read(call, &header, from + at, sizeof(header)))
			return false;
		put_number(out, (s64)header.cmsg_len);
		if (header.cmsg_len < sizeof(header) || header.cmsg_len > size - at)
			break;
		put_number(out, header.cmsg_level);
		put_number(out, header.cmsg_type);
		call->passes_rights |= header.cmsg_level == SOL_SOCKET;
		if (!put_control_data(call, out, &header, from + at + sizeof(header)))
			return false;
	}
	return true;
}

static u8 name_size(const struct msghdr *message)
{
	return message->msg_name ? (u8)smaller(message->msg_namelen, NAME_SIZE_MAX) : 0;
}

static bool put_message(struct call *call, struct writer *out, const struct msghdr *message,
			bool sends)
{
	u64 control_size = sends || message->msg_control ? message->msg_controllen : 0;

	put_number(out, message->msg_name ? (s32)message->msg_namelen : 0);
	put_number(out, (s64)message->msg_iovlen);
	put_number(out, (s64)control_size);
	call->extra += 8 * NUMBER_SIZE_MAX;
	if (!entry_put_vectors(call, out, (u64)message->msg_iov, message->msg_iovlen))
		return false;
	if (sends)
		return entry_put_address(call, out, (u64)message->msg_name, name_size(message)) &&
		       put_controls(call, out, (u64)message->msg_control, control_size);
	call->extra += NAME_SIZE_MAX + smaller(control_size, CONTROL_BYTES_MAX);
	return true;
}

/* A receive that does not wait gets only what is queued, however large its buffers are. */
static bool may_outgrow_record(const struct call *call, const struct arg *arg)
{
	return call->bulk > TRANSFER_MAX &&
	       (arg->kind == ARG_MMSG_IN || !(argument(call, 3) & (MSG_DONTWAIT | MSG_WAITFORONE)));
}

/* Returns how many it could take. */
static u64 put_whole_messages(struct call *call, struct writer *out, const struct arg *arg,
			      u64 from)
{
	bool sends = arg->kind == ARG_MSG_IN || arg->kind == ARG_MMSG_IN;
	struct msghdr message;
	u64 count = 0;

	for (; count < argument_messages(call, arg); count++) {
		u64 size = out->size, bulk = call->bulk;

		if (argument_message(call, from, count, &message) &&
		    put_message(call, out, &message, sends) && !out->failed &&
		    (!count || !may_outgrow_record(call, arg)))
			continue;
		out->failed = entry_lacks_room(out);
		out->size = size;
		call->bulk = bulk;
		break;
	}
	return count;
}

/* The kernel overwrites the room for each name, and the leader needs it afterwards. */
static void put_name_rooms(struct call *call, struct writer *out, u64 from, u64 count)
{
	struct msghdr message;

	call->name_rooms = out->start + out->size;
	for (u64 i = 0; i < count; i++)
		put_byte(out, argument_message(call, from, i, &message) ? name_size(&message) : 0);
}

/* The kernel has an error of its own for this, and then reads nothing more. */
static bool has_too_many_vectors(struct call *call, u64 from)
{
	struct msghdr message;

	return host_read(call, &message, from, sizeof(message)) && message.msg_iovlen > VECTORS_MAX;
}

bool entry_put_messages(struct call *call, struct writer *out, const struct arg *arg, u64 from)
{
	u64 count = put_whole_messages(call, out, arg, from);

	if (!count && argument_messages(call, arg) && !has_too_many_vectors(call, from))
		return false;
	if (arg->kind == ARG_MSG_OUT || arg->kind == ARG_MMSG_OUT)
		put_name_rooms(call, out, from, count);
	if (arg->kind == ARG_MSG_IN || arg->kind == ARG_MSG_OUT)
		return true;
	/* Either call may handle fewer messages than it is given, so programs expect that. */
	if (larger(count, 1) < argument_count(call, arg) && !out->failed)
		call_redirect(call, arg->ref, larger(count, 1));
	call->scale = TRANSFER_MAX; /* Its result does not count bytes. */
	call->bulk = smaller(call->bulk, TRANSFER_MAX);
	return true;
}

/*
 * With MSG_TRUNC, TCP drops the bytes that it counts, whereas other sockets store what fits.
 * Nothing in the results tells the two apart, so the leader asks for none of a TCP option's value.
 */
bool entry_socket_discards(struct call *call)
{
	u64 length_at = call->seat->window + WINDOW_PARCEL;

	return !call->seat->plan->follower &&
	       host_write(call, length_at, &(socklen_t){ 0 }, sizeof(socklen_t)) &&
	       !host_own_call(call, SYS_getsockopt,
			      (u64[CALL_ARGS]){ argument(call, 0), SOL_TCP, TCP_NODELAY, length_at,
						length_at });
}
