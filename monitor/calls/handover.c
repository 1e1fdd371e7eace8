/* Only the leader has real sockets, so its followers see nothing of this but the call's result. */
#include "monitor/calls/handover.h"

#include <fcntl.h>
#include <sys/syscall.h>

#include "base/cleanup.h"
#include "monitor/calls/internal.h"
#include "monitor/peers/keeper.h"

static struct concern {
	enum row_number row;
	enum letter_kind kind;
	const struct hooks *usual;
	struct hooks asking;
} concerns[] = {
	{ .row = ROW_bind, .kind = LETTER_BIND },
	{ .row = ROW_listen, .kind = LETTER_LISTEN },
	{ .row = ROW_connect, .kind = LETTER_CONNECT },
	{ .row = ROW_unlinkat, .kind = LETTER_UNLINK },
	{ .row = ROW_openat, .kind = LETTER_CREATE },
};

static struct concern *concern_of(const struct call *call)
{
	const u64 exclusive = O_CREAT | O_EXCL;

	if (call->decoded.row == ROW_openat && (argument(call, 2) & exclusive) != exclusive)
		return NULL;
	for (size_t i = 0; i < COUNT_OF(concerns); i++)
		if (concerns[i].row == call->decoded.row)
			return &concerns[i];
	return NULL;
}

/* Returns 0 or an error, as bind would. */
static s64 splice_in(struct task *task, const struct letter *reply)
{
	const struct splice *step = reply->body, *end = step + reply->size / sizeof(*step);
	s64 kept = task_give_fd(task, reply->fd), result = kept;

	for (; step < end && result >= 0; step++)
		result = step->epoll < 0
				 ? TASK_CALL(task, SYS_dup3, (u64)kept, (u64)step->fd,
					     (u64)step->flags)
				 : TASK_CALL(task, SYS_epoll_ctl, (u64)step->epoll, EPOLL_CTL_ADD,
					     (u64)step->fd,
					     stage_bytes(task, &step->event, sizeof(step->event)));
	if (kept >= 0)
		TASK_CALL(task, SYS_close, (u64)kept);
	return result < 0 ? result : 0;
}

/* The address or the path is read from the copy that the followers are shown. */
static bool ask(struct task *task, enum letter_kind kind, struct letter *reply)
{
	const struct call *call = &task->call;
	struct letter question = { kind, .value = (s32)argument(call, 0), .pid = task->process->pid,
				   .tid = task->tracee.tid };
	struct sockaddr_storage address;

	if (kind == LETTER_LISTEN)
		return keeper_ask(question, reply);
	if (kind == LETTER_UNLINK || kind == LETTER_CREATE) {
		question.body = task_read_path(task, argument(call, 1));
		question.size = question.body ? (u32)strlen(question.body) : 0;
		return question.size && keeper_ask(question, reply);
	}
	AUTO_CLOSE int socket = task_take_fd(task, argument(call, 0));

	question.has_fd = true;
	question.fd = socket;
	question.body = &address;
	question.size = (u32)argument(call, 2);
	return socket >= 0 && question.size <= sizeof(address) &&
	       task_read(task, &address, argument(call, 1), question.size) &&
	       keeper_ask(question, reply);
}

static void lead_asking(struct task *task, Dmvx__Annex *annex)
{
	const struct concern *concern = concern_of(&task->call);
	AUTO_LETTER struct letter reply = { 0 };

	if (ask(task, concern->kind, &reply) && reply.value != LETTER_AS_USUAL)
		task->call.result = reply.has_fd ? splice_in(task, &reply) : reply.value;
	else if (concern->usual->lead)
		concern->usual->lead(task, annex);
	else
		lead_execute(&task->call);
}

const struct hooks *handover_hooks(const struct call *call, const struct hooks *usual)
{
	struct concern *concern = keeper_is_keeping() ? concern_of(call) : NULL;

	if (call->decoded.row == ROW_connect && !concern)
		call->seat->control->keeper_answers = false;
	if (!concern)
		return usual;
	concern->usual = usual;
	concern->asking = *usual;
	concern->asking.lead = lead_asking;
	return &concern->asking;
}
