/*
 * Makes a kept socket like the new one that it stands in for. That brings over what the program set
 * before its bind, and undoes what the last generation set, which may have been under attack.
 */
#include <fcntl.h>
#include <net/if.h>
#include <string.h>

#include "keeper/internal.h"

#define VALUE_MAX 256

struct option_value {
	socklen_t size;
	_Alignas(int) u8 bytes[VALUE_MAX];
};

static struct option_value get(int fd, int level, int name)
{
	struct option_value value = { .size = sizeof(value.bytes) };

	if (getsockopt(fd, level, name, value.bytes, &value.size))
		value.size = 0;
	return value;
}

/* These decide what a bind means, and cannot be changed after it. */
bool options_are_compatible(int kept, int fresh)
{
	static const int fixed[][2] = {
		{ SOL_SOCKET, SO_DOMAIN },	  { SOL_SOCKET, SO_TYPE },
		{ SOL_SOCKET, SO_PROTOCOL },	  { SOL_SOCKET, SO_REUSEPORT },
		{ SOL_SOCKET, SO_BINDTOIFINDEX },
	};
	struct server_socket listener;

	for (size_t i = 0; i < COUNT_OF(fixed); i++)
		if (socket_option(kept, fixed[i][0], fixed[i][1]) !=
		    socket_option(fresh, fixed[i][0], fixed[i][1]))
			return false;
	/* The kernel sets this one itself, at a bind to a single address. */
	return !listener_describe(kept, &listener) || !listener_is_wildcard(&listener) ||
	       socket_option(kept, SOL_IPV6, IPV6_V6ONLY) ==
		       socket_option(fresh, SOL_IPV6, IPV6_V6ONLY);
}

/* The kernel doubles the size that it is given. Only root can go past the host's limit. */
static void set_buffer(int fd, int name, int doubled)
{
	int size = doubled / 2, forced = name == SO_SNDBUF ? SO_SNDBUFFORCE : SO_RCVBUFFORCE;

	if (setsockopt(fd, SOL_SOCKET, forced, &size, sizeof(size)))
		setsockopt(fd, SOL_SOCKET, name, &size, sizeof(size));
}

static void copy_option(int kept, int fresh, int level, int name)
{
	struct option_value old = get(kept, level, name), wanted = get(fresh, level, name);

	if (!wanted.size || !memcmp(&old, &wanted, sizeof(old)))
		return;
	if (level == SOL_SOCKET && (name == SO_SNDBUF || name == SO_RCVBUF))
		set_buffer(kept, name, socket_option(fresh, level, name));
	else
		setsockopt(kept, level, name, wanted.bytes, wanted.size);
}

static void copy_filter(int kept, int fresh)
{
	static struct sock_filter code[BPF_MAXINSNS];
	socklen_t length = COUNT_OF(code); /* Not in bytes, so get() would overflow. */

	if (!getsockopt(fresh, SOL_SOCKET, SO_GET_FILTER, code, &length) && length)
		setsockopt(kept, SOL_SOCKET, SO_ATTACH_FILTER,
			   &(struct sock_fprog){ (u16)length, code }, sizeof(struct sock_fprog));
}

/* Reads a line of /proc/net/igmp, where groups follow their device's line, or of igmp6. */
static bool read_group(char *line, int family, struct group_req *group)
{
	struct sockaddr_in *ipv4 = (struct sockaddr_in *)&group->gr_group;
	struct sockaddr_in6 *ipv6 = (struct sockaddr_in6 *)&group->gr_group;
	char *rest = line;

	group->gr_group.ss_family = (sa_family_t)family;
	if (*line != '\t')
		group->gr_interface = (u32)strtoul(line, &rest, 10);
	if (family == AF_INET) {
		ipv4->sin_addr.s_addr = (u32)strtoul(line, NULL, 16);
		return *line == '\t';
	}
	const char *digits = strtok_r(rest, " ", &rest) ? strtok_r(NULL, " ", &rest) : NULL;

	for (size_t i = 0; digits && i < smaller(strlen(digits) / 2, sizeof(ipv6->sin6_addr)); i++)
		ipv6->sin6_addr.s6_addr[i] =
			(u8)strtoul((char[]){ digits[2 * i], digits[2 * i + 1], 0 }, NULL, 16);
	return digits;
}

/*
 * The program will join its multicast groups again, and that fails for a member. No call lists a
 * socket's groups, so each of the host's is tried: the kept socket leaves it, and joins it if the
 * new one has.
 */
static void copy_groups(int kept, int fresh, int family)
{
	AUTO_FCLOSE FILE *groups =
		fopen(family == AF_INET ? "/proc/net/igmp" : "/proc/net/igmp6", "re");
	int level = family == AF_INET ? SOL_IP : SOL_IPV6;
	struct group_req group = { 0 };
	char line[256];

	while (groups && fgets(line, sizeof(line), groups)) {
		if (!read_group(line, family, &group))
			continue;
		bool joined = !setsockopt(fresh, level, MCAST_LEAVE_GROUP, &group, sizeof(group));

		setsockopt(kept, level, joined ? MCAST_JOIN_GROUP : MCAST_LEAVE_GROUP, &group,
			   sizeof(group));
	}
}

void options_copy(int kept, int fresh)
{
	struct f_owner_ex owner;

	copy_filter(kept, fresh);
	/* The call table has a row for each option that a program can set. */
	for (const struct row *row = &rows[ROW_setsockopt + 1]; row->flags & ROW_COMMAND; row++)
		if (row != &rows[ROW_setsockopt_SO_ATTACH_FILTER])
			copy_option(kept, fresh, (int)(row->command >> 32), (int)(u32)row->command);
	if (socket_option(kept, SOL_SOCKET, SO_PROTOCOL) == IPPROTO_UDP) {
		copy_groups(kept, fresh, AF_INET);
		copy_groups(kept, fresh, AF_INET6);
	}
	if (!fcntl(fresh, F_GETOWN_EX, &owner) && owner.pid)
		fcntl(kept, F_SETOWN_EX, &owner);
	fcntl(kept, F_SETFL, fcntl(fresh, F_GETFL));
}
