/*
 * A record of accept holds the peer. Any other descriptor, whether duplicated, passed or kept
 * across an exec, is not in the file map, so its first use comes to the monitor, and to this file.
 */
#include "monitor/flow/sighting.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <sched.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/cleanup.h"
#include "monitor/tasks/files.h"

#define ROLE(name) DMVX__SIGHTING__ROLE__##name
#define SERVER_BITS (1U << 20)

struct peer_name {
	struct sockaddr_storage address;
	socklen_t size;
};

/*
 * The kernel does not say which side opened a connection, and a back end must not be taken for a
 * client. So each address that the run connects to sets a bit here. A client that happens to share
 * a bit with one only goes unnamed.
 */
static u8 servers[SERVER_BITS / 8];

static u32 server_bit(const struct peer_name *name)
{
	u32 hash = 0;

	for (socklen_t i = 0; i < name->size; i++)
		hash = hash * 131 + ((const u8 *)&name->address)[i];
	return hash % SERVER_BITS;
}

/* ipmon connects to these by itself, so they may have set no bit. */
static bool is_back_end(const struct plan *plan, const struct peer_name *name)
{
	for (u32 i = 0; i < plan->back_ends.count; i++)
		if (!memcmp(&name->address, plan->back_ends.each[i].address, BACK_END_SIZE))
			return true;
	return false;
}

static int option_of(int fd, int option)
{
	int value = -1;

	getsockopt(fd, SOL_SOCKET, option, &value, &(socklen_t){ sizeof(value) });
	return value;
}

/* Unlike getpeername(), the option answers while a connection is being made, and after a reset. */
static struct peer_name peer_of(int fd, int family)
{
	struct peer_name name = { .size = family == AF_INET    ? sizeof(struct sockaddr_in)
					  : family == AF_INET6 ? sizeof(struct sockaddr_in6)
							       : sizeof(struct sockaddr_un) };

	if (family == AF_UNIX ? getpeername(fd, (struct sockaddr *)&name.address, &name.size)
			      : getsockopt(fd, SOL_SOCKET, SO_PEERNAME, &name.address, &name.size))
		name.size = 0;
	return name;
}

static bool has_own_name(int fd)
{
	struct peer_name own = { .size = sizeof(own.address) };

	return !getsockname(fd, (struct sockaddr *)&own.address, &own.size) &&
	       own.size > sizeof(sa_family_t);
}

static Dmvx__Sighting *new_sighting(struct task *task, Dmvx__Annex *annex)
{
	return annex->sighting = task_new_message(task, &dmvx__sighting__descriptor);
}

static void sight(struct task *task, Dmvx__Annex *annex, Dmvx__Sighting__Role role,
		  const void *name, size_t size)
{
	Dmvx__Sighting *sighting = new_sighting(task, annex);
	ProtobufCBinaryData copy = { size, memcpy(task_keep(task, malloc(size + 1)), name, size) };

	MESSAGE_SET(sighting, role, role);
	MESSAGE_SET(sighting, name, copy);
}

static void sight_socket(struct task *task, Dmvx__Annex *annex, int fd, int family, bool connects)
{
	bool has_clients =
		family == AF_INET || family == AF_INET6 || (family == AF_UNIX && has_own_name(fd));
	struct peer_name peer = peer_of(fd, family);
	u32 bit = server_bit(&peer);
	Dmvx__Sighting__Role role = ROLE(CONNECTION);

	if (connects && peer.size)
		servers[bit / 8] |= (u8)(1 << bit % 8);
	if (!has_clients || (peer.size && servers[bit / 8] >> bit % 8 & 1) ||
	    is_back_end(task->seat.plan, &peer))
		role = ROLE(CHANNEL);
	else if (option_of(fd, SO_TYPE) == SOCK_DGRAM)
		role = ROLE(DATAGRAMS);
	sight(task, annex, role, &peer.address, peer.size);
}

static void sight_descriptor(struct task *task, Dmvx__Annex *annex, u64 number, bool connects)
{
	const char *path = task_link(task, "fd/%d", (int)number);
	bool is_socket = path && !strncmp(path, "socket:", strlen("socket:"));
	AUTO_CLOSE int fd = is_socket ? task_take_fd(task, number) : -1;

	if (is_socket)
		sight_socket(task, annex, fd, option_of(fd, SO_DOMAIN), connects);
	else if (path)
		sight(task, annex, ROLE(FILE), path, strlen(path));
}

void sighting_before(struct task *task, Dmvx__Annex *annex)
{
	if (call_needs_file(&task->call) && !(task->call.file.flags & FILE_KNOWN))
		sight_descriptor(task, annex, argument(&task->call, 0), false);
}

void sighting_after(struct task *task, Dmvx__Annex *annex)
{
	const struct call *call = &task->call;
	u8 hook = call->row->hook;

	if (task->tracee.dead && hook != HOOK_CLONE)
		return;
	if (call->decoded.row == ROW_connect || (hook == HOOK_SEND && lead_connects(call)))
		sight_descriptor(task, annex, argument(call, 0), true);
	else if (hook == HOOK_OPEN && call->result >= 0 && argument(call, 2) & O_ACCMODE)
		sight_descriptor(task, annex, (u64)call->result, false);
	else if (hook == HOOK_CLONE && argument(call, 0) & CLONE_FILES)
		MESSAGE_SET(new_sighting(task, annex), thread, true);
}
