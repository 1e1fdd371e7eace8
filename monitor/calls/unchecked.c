#include "monitor/calls/unchecked.h"

#include <fcntl.h>
#include <sys/sysmacros.h>
#include <sys/un.h>

#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <linux/unix_diag.h>

#include "base/cleanup.h"
#include "engine/arguments.h"
#include "monitor/calls/internal.h"
#include "policy/paths.h"

#define SYSLOG_PATH "/dev/log"

/* The kernel's own form of a device number. */
#define KERNEL_MINOR_BITS 20

/* A Unix socket's address, with room for a NUL after the longest path. */
struct socket_name {
	struct sockaddr_un address;
	char end;
	socklen_t size;
};

static struct standard_stream {
	const char *name;
	struct stat status;
	bool is_unchecked, is_clients;
} output = { .name = "/dev/stdout" }, errors = { .name = "/dev/stderr" };

static bool is_same_file(const struct stat *one, const struct stat *other)
{
	return one->st_dev == other->st_dev && one->st_ino == other->st_ino;
}

/* Only a whole path counts, so that listing a tree exempts none of the sockets in it. */
static bool is_listed(const char *name)
{
	for (const char *path = calls.policy->unchecked.paths; *path; path = paths_next(path))
		if (!strcmp(path, name))
			return true;
	return false;
}

static struct socket_name own_name(int fd)
{
	struct socket_name name = { .size = sizeof(name.address) };

	getsockname(fd, (struct sockaddr *)&name.address, &name.size);
	return name;
}

/* inetd gives a server its client as all three streams. A socket to a journal has no name. */
static bool may_be_client(int fd, const struct stat *status)
{
	struct socket_name name = own_name(fd);
	struct stat input;

	return S_ISSOCK(status->st_mode) &&
	       (name.address.sun_family != AF_UNIX || name.size > sizeof(sa_family_t) ||
		(!fstat(STDIN_FILENO, &input) && is_same_file(&input, status)));
}

static void note_stream(struct standard_stream *stream, int fd, bool is_log)
{
	if (fstat(fd, &stream->status))
		return;
	stream->is_unchecked = is_log || is_listed(stream->name);
	stream->is_clients = may_be_client(fd, &stream->status);
}

void unchecked_start(void)
{
	note_stream(&output, STDOUT_FILENO, false);
	note_stream(&errors, STDERR_FILENO, calls.policy->unchecked_logs);
}

static bool is_exempt_stream(const struct standard_stream *stream, const struct stat *status)
{
	if (!stream->is_unchecked || !is_same_file(&stream->status, status))
		return false;
	if (stream->is_clients)
		notice("%s stays checked: it is a socket that may lead to a client", stream->name);
	return !stream->is_clients;
}

/* After 2>&1 both are one file, and only the descriptor's number tells them apart. */
static bool is_standard_stream(u64 fd, const struct stat *status)
{
	bool are_one = is_same_file(&output.status, &errors.status);

	return ((!are_one || (u32)fd != STDERR_FILENO) && is_exempt_stream(&output, status)) ||
	       ((!are_one || (u32)fd != STDOUT_FILENO) && is_exempt_stream(&errors, status));
}

static bool is_log_file(const struct task *task, u64 fd, const struct stat *status)
{
	if (!calls.policy->unchecked_logs || !S_ISREG(status->st_mode))
		return false;
	AUTO_CLOSE int copy = task_take_fd(task, fd);

	return copy >= 0 &&
	       (fcntl(copy, F_GETFL) & (O_ACCMODE | O_APPEND)) == (O_WRONLY | O_APPEND);
}

/* The kernel reports only the low 32 bits of a bound socket's inode, so no more are compared. */
static bool is_socket_at(const char *path, const struct stat *file)
{
	struct stat status;

	return !stat(path, &status) && S_ISSOCK(status.st_mode) && status.st_dev == file->st_dev &&
	       (u32)status.st_ino == (u32)file->st_ino;
}

static bool is_listed_socket(const struct stat *file)
{
	for (const char *path = calls.policy->unchecked.paths; *path; path = paths_next(path))
		if (is_socket_at(path, file))
			return true;
	return false;
}

/* The file that a socket or its listener is bound to. Servers often rename that after binding. */
static bool find_bound_file(const struct stat *socket_status, struct stat *file)
{
	struct {
		struct nlmsghdr header;
		struct unix_diag_req request;
	} question = {
		{ sizeof(question), SOCK_DIAG_BY_FAMILY, .nlmsg_flags = NLM_F_REQUEST },
		{ AF_UNIX, .udiag_ino = (u32)socket_status->st_ino, .udiag_show = UDIAG_SHOW_VFS,
		  .udiag_cookie = { ~0U, ~0U } },
	};
	struct {
		struct nlmsghdr header;
		struct unix_diag_msg socket;
		struct nlattr first;
		struct unix_diag_vfs file;
	} answer;
	AUTO_CLOSE int kernel = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);

	if (send(kernel, &question, sizeof(question), 0) < 0 ||
	    recv(kernel, &answer, sizeof(answer), MSG_DONTWAIT) != sizeof(answer) ||
	    answer.header.nlmsg_type != SOCK_DIAG_BY_FAMILY ||
	    answer.first.nla_type != UNIX_DIAG_VFS)
		return false;
	file->st_ino = answer.file.udiag_vfs_ino;
	file->st_dev = makedev(answer.file.udiag_vfs_dev >> KERNEL_MINOR_BITS,
			       answer.file.udiag_vfs_dev % (1U << KERNEL_MINOR_BITS));
	return true;
}

static bool is_listed_server(const struct socket_name *own, const struct stat *status)
{
	struct stat file;

	return calls.policy->unchecked.paths[0] &&
	       (is_listed(own->address.sun_path) ||
		(find_bound_file(status, &file) && is_listed_socket(&file)));
}

static bool is_exempt_peer(const struct task *task, const struct socket_name *peer)
{
	const char *name = peer->address.sun_path;
	AUTO_FREE char *path = text_format("/proc/%d/%s/%s", task->tracee.tid,
					   name[0] == '/' ? "root" : "cwd", name);
	bool logs = calls.policy->unchecked_logs;
	struct stat file;

	if (is_listed(name) || (logs && !strcmp(name, SYSLOG_PATH)))
		return true;
	return name[0] && !stat(path, &file) &&
	       (is_listed_socket(&file) || (logs && is_socket_at(SYSLOG_PATH, &file)));
}

/* A datagram goes to the address that comes with it, and to the socket's peer if none does. */
static bool is_exempt_address(const struct task *task, u64 address, u64 size,
			      const struct socket_name *peer)
{
	struct socket_name name = { 0 };

	if (!address || !size)
		return is_exempt_peer(task, peer);
	return task_read(task, &name.address, address, smaller(size, sizeof(name.address))) &&
	       is_exempt_peer(task, &name);
}

static bool are_exempt_datagrams(struct task *task, const struct socket_name *peer)
{
	struct call *call = &task->call;
	struct msghdr message;

	if (call->decoded.row == ROW_sendto)
		return is_exempt_address(task, argument(call, 4), (u32)argument(call, 5), peer);
	if (call->row->hook != HOOK_SEND)
		return is_exempt_peer(task, peer);
	for (u64 i = 0; i < argument_messages(call, &call->row->args[1]); i++)
		if (!argument_message(call, argument(call, 1), i, &message) ||
		    !is_exempt_address(task, (u64)message.msg_name, message.msg_namelen, peer))
			return false;
	return true;
}

static u32 socket_flags(struct task *task, u64 fd, const struct stat *status, u32 flags)
{
	AUTO_CLOSE int copy = task_take_fd(task, fd);
	struct socket_name own = own_name(copy), peer = { .size = sizeof(peer.address) };
	int type = 0;

	if (own.address.sun_family != AF_UNIX)
		return flags;
	/* Its peer is about to change. */
	if (task->call.row->hook == HOOK_CONNECT)
		return flags & ~(u32)FILE_KNOWN;
	/* A server's peers are its clients, and they choose their own names. */
	if (own.size > sizeof(sa_family_t))
		return is_listed_server(&own, status) ? flags | FILE_UNCHECKED : flags;
	bool is_connected = !getpeername(copy, (struct sockaddr *)&peer.address, &peer.size);

	getsockopt(copy, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){ sizeof(type) });
	if (type != SOCK_DGRAM)
		return is_exempt_peer(task, &peer) ? flags | FILE_UNCHECKED : flags;
	if (are_exempt_datagrams(task, &peer))
		return (flags & ~(u32)FILE_KNOWN) | FILE_UNCHECKED;
	return is_connected && !is_exempt_peer(task, &peer) ? flags : flags & ~(u32)FILE_KNOWN;
}

u32 unchecked_flags(struct task *task, u64 fd, const struct stat *status, u32 flags)
{
	if (!task->seat.plan->has_unchecked)
		return flags;
	if (is_standard_stream(fd, status) || is_log_file(task, fd, status) ||
	    (calls.policy->own_files == OWN_UNCHECKED && file_is_tasks_own(task, status)))
		return flags | FILE_UNCHECKED;
	if (S_ISSOCK(status->st_mode))
		return socket_flags(task, fd, status, flags);
	const char *target = task_link(task, "fd/%d", (int)fd);

	return target && trees_hold(&calls.policy->unchecked, target) ? flags | FILE_UNCHECKED
								      : flags;
}
