/* The beginning and the end of a call, which are the same in every variant. */
#include <fcntl.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/socket.h>

#include "proto/abi.h"
#include "proto/limited.h"
#include "engine/directory.h"
#include "engine/host.h"

/* It reads a file or a directory, or moves the position for that. */
bool call_reads_file(const struct call *call)
{
	const struct row *row = call->row;

	return (row->flags & (ROW_ANY_FD | ROW_CHANGES)) == ROW_ANY_FD || row->hook == HOOK_SEEK ||
	       row->args[1].kind == ARG_DIRENTS;
}

/* It may write to the descriptor that is its first argument. */
bool call_puts_out(const struct call *call)
{
	return call->row->flags & ROW_CHANGES || call->row->hook == HOOK_SEND;
}

bool call_needs_file(const struct call *call)
{
	const struct row *row = call->row;

	return row->flags & ROW_CHANGES || call_reads_file(call) || row->hook == HOOK_SEND ||
	       row->hook == HOOK_CONNECT || call->decoded.row == ROW_recvfrom ||
	       call->decoded.row == ROW_recvmsg || call->decoded.row == ROW_recvmmsg;
}

/* Though its row may block, this call will not. */
bool call_is_quick(const struct call *call)
{
	return call->row->flags & ROW_CLOCK || call->file.flags & FILE_QUICK;
}

void call_begin(struct call *call, const struct seat *seat, s64 number,
		const u64 registers[CALL_ARGS])
{
	/* Field by field: on the fast path, clearing the whole of it shows. */
	call->seat = seat;
	call->number = number;
	memcpy(call->registers, registers, sizeof(call->registers));
	table_decode(&call->decoded, number, registers);
	call->row = &rows[call->decoded.row];
	call->result = 0;
	call->flags = 0;
	call->passage.number = 0;
	call->scale = 1;
	call->word = call->mask = 0;
	call->has_mask = call->passes_rights = call->in_local_tree = false;
	call->file = call_needs_file(call) ? file_get(call, argument(call, 0)) : (struct file){ 0 };
}

/* Makes both the engine and the kernel take another value for an argument. */
void call_redirect(struct call *call, unsigned index, u64 value)
{
	call->decoded.args[index] = value;
	if (call->decoded.from[index] >= 0)
		call->registers[call->decoded.from[index]] = value;
}

bool call_reads_private_file(const struct call *call)
{
	return call->file.flags & FILE_PRIVATE && call_reads_file(call);
}

static void opened_local(struct call *call)
{
	struct file file = { .flags = FILE_KNOWN | FILE_LOCAL };

	file.flags |= argument(call, 2) & O_NONBLOCK ? FILE_QUICK : 0;

	if (call->seat->plan->follower) {
		/* Without blocking: here the path may be a pipe. */
		s64 real = file_open_local(call, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

		file.flags |= real >= 0 ? FILE_REAL : 0;
		file.real = (s32)real;
	}
	file_set(call, (u64)call->result, &file);
}

static void moved_in_local(struct call *call)
{
	struct file file = file_get(call, argument(call, 0));

	file.offset = (call->row->hook == HOOK_SEEK ? 0 : file.offset) + (u64)call->result;
	file_set(call, argument(call, 0), &file);
}

/* The policy may name a Unix socket as unchecked, and only the monitor can tell. */
static void made_socket(struct call *call, u64 family, u64 type)
{
	u32 quick = type & SOCK_NONBLOCK ? FILE_QUICK : 0;
	u32 known = (u32)family == AF_UNIX && call->seat->plan->has_unchecked ? 0 : FILE_KNOWN;

	file_set(call, (u64)call->result,
		 &(struct file){ .flags = known | FILE_SOCKET | quick,
				 .offset = socket_mark_new(call) });
}

static void accepted(struct call *call)
{
	sa_family_t family = AF_UNSPEC;

	if (call->seat->plan->has_unchecked)
		host_read(call, &family, argument(call, 1), sizeof(family));
	made_socket(call, family, argument(call, 3));
}

static void changed_blocking(struct call *call)
{
	struct file file = file_get(call, argument(call, 0));
	s32 quick = (s32)argument(call, 2) & O_NONBLOCK;

	if (call->row->args[2].kind == ARG_STRUCT_IN)
		host_read(call, &quick, argument(call, 2), sizeof(quick));
	if (!(file.flags & FILE_SOCKET) && quick)
		return;
	file.flags = quick ? file.flags | FILE_QUICK : file.flags & ~(u32)FILE_QUICK;
	file_set(call, argument(call, 0), &file);
}

static void changed_mask(struct call *call)
{
	bool *blocked = &call->seat->slot->segv_blocked;
	bool named = call->word >> (SIGSEGV - 1) & 1;
	s32 how = (s32)argument(call, 0);

	if (how == SIG_SETMASK || named)
		*blocked = named && how != SIG_UNBLOCK;
}

static void return_natively(struct call *call)
{
	int copy = -1;

	call->result = abi_result_from_row(&call->decoded, call->number, call->result, &copy);
	if (copy >= 0 && call->registers[copy])
		host_write(call, call->registers[copy], &call->result, sizeof(call->result));
}

/* A fork counts in the parent, and as the child's start. */
static bool duplicates_descriptors(const struct call *call)
{
	u16 row = call->decoded.row;

	return row == ROW_dup || row == ROW_dup3 || row == ROW_fcntl_F_DUPFD ||
	       row == ROW_fcntl_F_DUPFD_CLOEXEC || row == ROW_start ||
	       call->row->hook == HOOK_CLONE || call->passes_rights;
}

/* Brings the file map and the tokens up to date, once the result is recorded. */
void call_finish(struct call *call)
{
	if (call->row->hook == HOOK_CLOSE && call->result != -ERESTARTNOINTR)
		file_forget(call, argument(call, 0));
	if (is_error(call->result))
		return;
	predict_learn(call);
	return_natively(call);
	if (duplicates_descriptors(call))
		epoll_note_duplicates(call);
	if (call->decoded.row == ROW_epoll_create1)
		epoll_note_sole(call, (u64)call->result);
	switch (call->row->hook) {
	case HOOK_OPEN:
		if (call->flags & RECORD_LOCAL)
			opened_local(call);
		break;
	case HOOK_ACCEPT:
		accepted(call);
		break;
	case HOOK_SOCKET:
		/* The monitor must see any other kind, to tell the ledger of its clients. */
		if ((argument(call, 1) & SOCKET_TYPE_BITS) == SOCK_STREAM)
			made_socket(call, argument(call, 0), argument(call, 1));
		break;
	case HOOK_CHDIR:
		directory_moved(call);
		break;
	case HOOK_SET_BLOCKING:
		changed_blocking(call);
		break;
	case HOOK_READ:
	case HOOK_WRITE:
	case HOOK_SEEK:
		if (call->file.flags & FILE_LOCAL)
			moved_in_local(call);
		break;
	case HOOK_EPOLL_CTL:
		if ((s32)argument(call, 1) != EPOLL_CTL_DEL)
			epoll_keep_word(call);
		break;
	case HOOK_SIGPROCMASK:
		if (argument(call, 1))
			changed_mask(call);
		break;
	default:
		break;
	}
}
