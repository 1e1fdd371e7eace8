/*
 * Signals that the program queues with a siginfo of its own, which may hold a pointer. Within the
 * run, the leader's kernel is given only a ticket, in si_errno. Each monitor keeps its own
 * variant's siginfo under that ticket, and puts it back for whichever process gets the signal. A
 * signal for a process outside the run is output, so its value is compared.
 */
#include <errno.h>
#include <poll.h>
#include <sys/pidfd.h>

#include "base/cleanup.h"
#include "base/random.h"
#include "monitor/calls/internal.h"

/* A signal that is still pending after this many later ones arrives with its ticket and no value.
 */
#define QUEUED_MAX (1U << 17)

/* Tickets lie between this and its double. No errno is as large. */
#define FIRST_TICKET (1U << 30)

/* The kernel keeps this much of a siginfo. */
#define KEPT_PART 48

static struct queued {
	u32 ticket;
	u8 info[KEPT_PART];
} queued[QUEUED_MAX];

/* The next one. Followers are told each. */
static u32 next_ticket;

static unsigned info_index(const struct call *call)
{
	return call->decoded.row == ROW_rt_tgsigqueueinfo ? 3 : 2;
}

/* False if the call sends none: a signal of 0 only asks whether the target exists. */
static bool read_info(struct task *task, siginfo_t *info)
{
	unsigned index = info_index(&task->call);

	*info = (siginfo_t){ 0 };
	return (s32)argument(&task->call, index - 1) &&
	       task_read(task, info, argument(&task->call, index), KEPT_PART);
}

/* 0 if it is no pidfd. */
static pid_t pid_behind(int pidfd)
{
	AUTO_FREE char *path = text_format("/proc/self/fdinfo/%d", pidfd);
	AUTO_FCLOSE FILE *file = fopen(path, "re");
	char line[256];

	while (file && fgets(line, sizeof(line), file))
		if (!strncmp(line, "Pid:", 4))
			return (pid_t)strtol(line + 4, NULL, 10);
	return 0;
}

/* A process that has ended may have been one of the run's, and is given nothing anyway. */
static bool leaves_run(struct task *task)
{
	bool by_pidfd = task->call.decoded.row == ROW_pidfd_send_signal;
	pid_t pid = (pid_t)argument(&task->call, 0);
	AUTO_CLOSE int pidfd = by_pidfd ? task_take_fd(task, (u64)pid) : pidfd_open(pid, 0);

	if (by_pidfd)
		pid = pid_behind(pidfd);
	if (task_find(pid) || pid < 0 || (kill(pid, 0) && errno == ESRCH))
		return false;
	return !pid || poll(&(struct pollfd){ .fd = pidfd, .events = POLLIN }, 1, 0) != 1;
}

/* Of all that follows the code: the sender, the value, and room that other kinds of signal use. */
static u8 *digest_of(struct task *task, const siginfo_t *info)
{
	u8 *digest = task_keep(task, malloc(DIGEST_SIZE));

	digest_compute(digest, &info->si_pid, KEPT_PART - offsetof(siginfo_t, si_pid),
		       task->seat.plan->secret);
	return digest;
}

static void keep(u32 ticket, const siginfo_t *info)
{
	queued[ticket % QUEUED_MAX].ticket = ticket;
	memcpy(queued[ticket % QUEUED_MAX].info, info, KEPT_PART);
}

static void propose_signal(struct task *task, Dmvx__Annex *annex)
{
	siginfo_t info;

	if (!read_info(task, &info))
		return;
	if (leaves_run(task)) {
		annex->has_signal_digest = true;
		annex->signal_digest = (ProtobufCBinaryData){ DIGEST_SIZE, digest_of(task, &info) };
		return;
	}
	/* It starts at random, so that a sender outside the run does not name one by chance. */
	next_ticket = next_ticket ?: (u32)random_below(FIRST_TICKET);
	u32 ticket = FIRST_TICKET + next_ticket++ % FIRST_TICKET;
	siginfo_t bare = { .si_signo = info.si_signo,
			   .si_errno = (int)ticket,
			   .si_code = info.si_code };

	keep(ticket, &info);
	MESSAGE_SET(annex, signal_ticket, ticket);
	call_redirect(&task->call, info_index(&task->call), stage_bytes(task, &bare, sizeof(bare)));
}

/* Before the verdict, and so before any process can be given the signal. */
static void consider_signal(struct task *task, const Dmvx__Annex *annex, Dmvx__Verdict *verdict)
{
	const ProtobufCBinaryData *leaders = &annex->signal_digest;
	siginfo_t info;

	(void)verdict;
	if (!read_info(task, &info))
		return;
	if (annex->has_signal_ticket)
		keep(annex->signal_ticket, &info);
	else if (leaders->len != DIGEST_SIZE ||
		 memcmp(leaders->data, digest_of(task, &info), DIGEST_SIZE) != 0)
		task_diverge(task, DMVX__DIVERGENCE__KIND__ARGUMENT,
			     "the value of a signal for a process outside the run differs");
}

bool queued_restore(siginfo_t *info)
{
	u32 ticket = (u32)info->si_errno;
	int signal = info->si_signo;

	if (ticket < FIRST_TICKET || queued[ticket % QUEUED_MAX].ticket != ticket)
		return false;
	memcpy(info, queued[ticket % QUEUED_MAX].info, KEPT_PART);
	info->si_signo = signal;
	return true;
}

static void restore_awaited(struct task *task, const Dmvx__Annex *annex)
{
	u64 at = argument(&task->call, 1);
	siginfo_t info;

	(void)annex;
	if (task_read(task, &info, at, sizeof(info)) && queued_restore(&info))
		task_write(task, at, &info, sizeof(info));
}

/* A timer's value is the leader's own word. */
void signalfd_blank(struct task *task, struct signalfd_siginfo *signal)
{
	u64 word;

	signal->ssi_addr = signal->ssi_call_addr = 0;
	if (signal->ssi_code == SI_TIMER &&
	    token_find(&task->call, TOKEN_TIMER(signal->ssi_tid), &word)) {
		signal->ssi_ptr = 0;
		signal->ssi_int = 0;
	}
}

void signalfd_fill(struct task *task, struct signalfd_siginfo *signal)
{
	siginfo_t info = { .si_errno = signal->ssi_errno };
	u64 word = signal->ssi_ptr;

	if (queued_restore(&info)) {
		signal->ssi_errno = info.si_errno;
		signal->ssi_pid = (u32)info.si_pid;
		signal->ssi_uid = info.si_uid;
		word = info.si_code < 0 ? (u64)info.si_ptr : 0;
	} else if (signal->ssi_code != SI_TIMER ||
		   !token_find(&task->call, TOKEN_TIMER(signal->ssi_tid), &word)) {
		return;
	}
	signal->ssi_ptr = word;
	signal->ssi_int = (s32)word;
}

const struct hooks queue_hooks = { .propose = propose_signal, .consider = consider_signal };
const struct hooks await_signal_hooks = { .after = restore_awaited };
