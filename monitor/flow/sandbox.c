/*
 * A seccomp filter that the leader inherited, such as systemd's or Docker's. Its errors outrank the
 * trap, so a call that it fails leaves no record. A remote follower is outside that filter: it asks
 * the leader's monitor, which is inside, about each kind of call, and fails the same ones.
 */
#include <errno.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "monitor/flow/internal.h"
#include "monitor/image/arbiter.h"

/* After libev, whose EV_NONE it would make a macro. */
#include <seccomp.h>

#define NOT_REFUSED (-1)
#define PROBE_FAILED 255

struct kind {
	u32 row, number;
	u32 registers[CALL_ARGS];
};

static struct answer {
	struct kind kind;
	bool known;
	s32 error;
} answers[1021];

/* Filters test constants and flags. A refused row does not say where it has those. */
static struct kind kind_of(const struct call *call)
{
	struct kind kind = { .row = call->decoded.row, .number = (u32)call->number };

	for (unsigned i = 0; i < CALL_ARGS; i++) {
		u8 type = call->row->args[i].kind;

		if (call->row->executor == BY_NOBODY)
			kind.registers[i] = call->registers[i] >> 32 ? 0 : (u32)call->registers[i];
		else if (call->decoded.from[i] >= 0 && type >= ARG_INT && type <= ARG_OPEN_FLAGS &&
			 (type != ARG_LONG || call->row->hook == HOOK_CLONE))
			kind.registers[call->decoded.from[i]] = (u32)argument(call, i);
	}
	return kind;
}

static struct answer *place_of(const struct kind *kind)
{
	u64 hash = kind->row + ((u64)kind->number << 16);

	for (unsigned i = 0; i < CALL_ARGS; i++)
		hash = hash * 31 + kind->registers[i];
	return &answers[hash % COUNT_OF(answers)];
}

static s32 leaders_error(struct task *task, struct kind kind)
{
	AUTO_FREE char *name = seccomp_syscall_resolve_num_arch(SCMP_ARCH_NATIVE, (int)kind.number);
	Dmvx__Control message = DMVX__CONTROL__INIT;
	Dmvx__Question question = DMVX__QUESTION__INIT;

	question.stream = task->process->group->stream;
	question.name = name;
	question.number = kind.number;
	question.arguments = kind.registers;
	question.n_arguments = CALL_ARGS;
	message.body_case = DMVX__CONTROL__BODY_QUESTION;
	message.question = &question;
	const Dmvx__Control *reply = ask_leader(task, &message, DMVX__CONTROL__BODY_ANSWER);

	return reply && reply->answer->has_error && reply->answer->error < PROBE_FAILED
		       ? (s32)reply->answer->error
		       : NOT_REFUSED;
}

bool sandbox_refuses(struct task *task)
{
	if (!flow.setup.asks_sandbox || task->call.number < 0)
		return false;
	struct kind asked = kind_of(&task->call), key = asked;

	/* Their timeouts and counts would make each a new kind. */
	if (task->call.row->flags & ROW_BLOCKS)
		memset(key.registers, 0, sizeof(key.registers));
	struct answer *answer = place_of(&key);

	if (!answer->known || memcmp(&answer->kind, &key, sizeof(key)) != 0) {
		s32 error = leaders_error(task, asked);

		*answer = (struct answer){ key, true, error };
	}
	if (answer->error != NOT_REFUSED)
		tracee_return(&task->tracee, -answer->error);
	return answer->error != NOT_REFUSED;
}

/* A trap of its own keeps the call from running, and only the sandbox can come before that. */
static _Noreturn void attempt(int number, const u32 arguments[CALL_ARGS])
{
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, (u32)number, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRACE),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog filter = { COUNT_OF(code), code };

	if (ptrace(PTRACE_TRACEME, 0, NULL, NULL) || raise(SIGSTOP) ||
	    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
	    syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &filter))
		_exit(PROBE_FAILED);
	errno = 0;
	syscall(number, (u64)arguments[0], (u64)arguments[1], (u64)arguments[2], (u64)arguments[3],
		(u64)arguments[4], (u64)arguments[5]);
	_exit(errno < PROBE_FAILED ? errno : PROBE_FAILED);
}

/* With arguments of 32 bits, a peer can name no address of this process. */
static s32 sandbox_error(int number, const u32 arguments[CALL_ARGS])
{
	pid_t child = fork();
	int status = W_EXITCODE(PROBE_FAILED, 0);

	if (!child)
		attempt(number, arguments);
	if (child > 0 && waitpid(child, &status, 0) > 0 && WIFSTOPPED(status) &&
	    !ptrace(PTRACE_SETOPTIONS, child, NULL, PTRACE_O_TRACESECCOMP | PTRACE_O_EXITKILL) &&
	    !ptrace(PTRACE_CONT, child, NULL, NULL))
		waitpid(child, &status, 0);
	if (WIFSTOPPED(status) && !kill(child, SIGKILL))
		waitpid(child, NULL, 0);
	return WIFEXITED(status) && WEXITSTATUS(status) != PROBE_FAILED ? WEXITSTATUS(status)
									: NOT_REFUSED;
}

/* The kernel arbiter comes before the sandbox, so what it sends to ipmon is recorded anyway. */
static s32 unrecorded_error(int number, const u32 arguments[CALL_ARGS])
{
	u64 registers[CALL_ARGS];
	struct decoded call;

	for (unsigned i = 0; i < CALL_ARGS; i++)
		registers[i] = arguments[i];
	table_decode(&call, number, registers);
	if (number < 0 || (arbiter_is_module() && plan_is_in_process(flow.setup.plan, call.row)))
		return NOT_REFUSED;
	s32 error = sandbox_error(number, arguments);

	if (error != NOT_REFUSED)
		notice("%s fails with %s: dmvx-run's own sandbox refuses it", rows[call.row].name,
		       strerrorname_np(error) ?: "an unknown error");
	return error;
}

void sandbox_serve(unsigned peer, const Dmvx__Question *question)
{
	Dmvx__Control message = DMVX__CONTROL__INIT;
	Dmvx__Answer answer = DMVX__ANSWER__INIT;

	if (question->n_arguments != CALL_ARGS) {
		failure_lose_peer(peer, "asked a question that the leader cannot answer");
		return;
	}
	/* By name, for another ISA's sake. Calls too new to have one are numbered alike on all. */
	s32 error = unrecorded_error(question->name ? seccomp_syscall_resolve_name(question->name)
						    : (int)question->number,
				     question->arguments);

	flow.counters.round_trips++;
	answer.stream = question->stream;
	if (error != NOT_REFUSED)
		MESSAGE_SET(&answer, error, (u32)error);
	message.body_case = DMVX__CONTROL__BODY_ANSWER;
	message.answer = &answer;
	peers_send_to(peer, &message);
}
