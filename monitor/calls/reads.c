/* Reads of the files in which the leader's kernel would give out the leader's addresses. */
#include <errno.h>
#include <stdlib.h>

#include "engine/arguments.h"
#include "monitor/calls/internal.h"

/* Copies into or out of the buffers of a read or a readv. Returns how much, or an error. */
static s64 move(struct task *task, u8 *bytes, u64 size, bool inwards)
{
	struct call *call = &task->call;
	bool vectored = call->row->args[1].kind == ARG_IOV_OUT;
	struct iovec buffer = { (void *)argument(call, 1), argument(call, 2) };
	u64 count = vectored ? (u32)argument(call, 2) : 1, done = 0;

	if (count > VECTORS_MAX)
		return -EINVAL;
	for (u64 i = 0; i < count && done < size; i++) {
		if (vectored && !argument_vector(call, argument(call, 1), i, &buffer))
			return -EFAULT;
		u64 at = (u64)buffer.iov_base, part = smaller(buffer.iov_len, size - done);

		if (!(inwards ? task_write(task, at, bytes + done, part)
			      : task_read(task, bytes + done, at, part)))
			return done ? (s64)done : -EFAULT;
		done += part;
	}
	return (s64)done;
}

s64 read_buffers_fill(struct task *task, const void *bytes, u64 size)
{
	return move(task, (u8 *)bytes, size, true);
}

/* Passes each signal that was read from a signalfd through the function. */
static void edit_signals(struct task *task, void (*edit)(struct task *, struct signalfd_siginfo *))
{
	u64 size = smaller((u64)task->call.result, task->call.bulk);
	struct signalfd_siginfo *signals = task_keep(task, malloc(size + 1));

	if (move(task, (u8 *)signals, size, false) != (s64)size)
		return;
	for (u64 i = 0; i < size / sizeof(*signals); i++)
		edit(task, &signals[i]);
	read_buffers_fill(task, signals, size);
}

static void lead_read(struct task *task, Dmvx__Annex *annex)
{
	struct call *call = &task->call;

	if (call->file.flags & FILE_ADDRESSES) {
		text_lead(task, annex);
		return;
	}
	lead_execute(call);
	if (call->file.flags & FILE_SIGNALS && call->result > 0) {
		MESSAGE_SET(annex, read_signals, true);
		edit_signals(task, signalfd_blank);
	}
}

static void finish_read(struct task *task, const Dmvx__Annex *annex)
{
	if (annex->proc_text)
		text_adopt(task, annex->proc_text);
	else if (annex->read_signals && task->call.row->hook != HOOK_SEEK)
		edit_signals(task, signalfd_fill);
}

const struct hooks read_hooks = { .private = text_read_privately,
				  .lead = lead_read,
				  .after = finish_read };
