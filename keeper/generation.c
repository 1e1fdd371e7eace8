/* One generation's life: its start, its monitor's letters, and what follows when it is over. */
#include <errno.h>
#include <string.h>
#include <sys/wait.h>

#include "keeper/internal.h"

#define KILL_AGAIN_SECONDS 1.0
#define LINGER_POLL_SECONDS 0.01

/* A killed process may be stuck in the kernel. Past this the next generation starts anyway. */
#define LINGER_MS 5000

static struct present {
	ev_io channel; /* Active while the monitor lives. */
	ev_timer timer;
	int status;	/* The main process's, as wait() gives it. */
	int own_status; /* What the monitor has ended the program with, or 0. */
	bool diverged;	/* And a restart is the answer to that. */
	bool replaced;	/* It has served, and a restart is what ends it. */
	u64 monitor_ended_ms;
} present;

static void send_letter(struct letter *letter)
{
	letter->keeping = shelf_is_in_use();
	if (ev_is_active(&present.channel))
		letter_send(present.channel.fd, letter);
}

/* A monitor cannot start a process that the signal which we passed on has already ended. */
static bool was_ended_while_starting(void)
{
	return present.own_status == STATUS_CANNOT_START && WIFSIGNALED(present.status) &&
	       WTERMSIG(present.status) == keeper.asked_to_end;
}

static int final_status(void)
{
	return present.own_status && !was_ended_while_starting() ? W_EXITCODE(present.own_status, 0)
								 : present.status;
}

/* It ended before it served, and not because it was told to. */
static bool failed_to_start(void)
{
	if (!keeper.recovering || present.replaced || keeper.asked_to_end)
		return false;
	if (present.own_status == STATUS_DIVERGED)
		return present.diverged;
	return final_status();
}

static void log_failed_start(void)
{
	AUTO_FREE char *summary = text_format(
		"the program was started again, and ended with %s %d before it served",
		WIFEXITED(final_status()) ? "status" : "signal",
		WIFEXITED(final_status()) ? WEXITSTATUS(final_status()) : WTERMSIG(final_status()));

	log_alarm(keeper.log, "start-failed", json_pack("{ss}", "summary", summary), STDERR_FILENO);
}

static void choose_what_follows(void)
{
	bool failed = failed_to_start();

	keeper.phase = PHASE_WAITING;
	ev_timer_stop(keeper.loop, &present.timer);
	/* The monitor has logged its own. */
	if (failed && present.own_status != STATUS_CANNOT_START)
		log_failed_start();
	if (failed && present.own_status == STATUS_CANNOT_START)
		redial_gave_up();
	if (keeper.asked_to_end && present.diverged)
		keeper_exit(keeper.asked_to_end);
	if (keeper.asked_to_end || (failed && !restarts_retry()))
		keeper_exit(final_status());
	if (failed)
		return;
	if (!present.diverged && (!present.replaced || present.own_status == STATUS_DIVERGED))
		keeper_exit(final_status());
	restarts_schedule(present.diverged);
}

/* A pid file or a lock counts as stale only once its process has been reaped. */
static void check_if_over(void)
{
	if (keeper.phase == PHASE_WAITING || ev_is_active(&present.channel) || keeper.main)
		return;
	if (processes_linger() && now_ms() < present.monitor_ended_ms + LINGER_MS)
		keeper_after(&present.timer, LINGER_POLL_SECONDS, check_if_over);
	else
		choose_what_follows();
}

static void kill_program(void)
{
	processes_signal(SIGKILL);
	keeper_after(&present.timer, KILL_AGAIN_SECONDS, kill_program);
}

static void stop_timed_out(void)
{
	log_notice(keeper.log, "the program is killed, as it did not end within "
			       "failure.stop-timeout; check failure.stop-signal");
	kill_program();
}

void generation_stop(const char *why)
{
	keeper.phase = PHASE_STOPPING;
	present.replaced = true;
	restarts_begin(NULL, why);
	processes_remember();
	shelf_fill();
	send_letter(&(struct letter){ .kind = LETTER_NEWS });
	kill(keeper.main, (int)keeper.policy->stop_signal);
	keeper_after(&present.timer, keeper.policy->stop_timeout_ms / 1000.0, stop_timed_out);
}

/* For a signal that asks to end, when there may be no program to hear it. */
void generation_interrupt(void)
{
	if (keeper.phase == PHASE_WAITING)
		keeper_exit(keeper.asked_to_end);
}

void generation_serves(void)
{
	if (!keeper.recovering || keeper.phase != PHASE_RUNNING)
		return;
	restarts_complete();
	redial_served();
	signals_send_delayed();
}

/* As natively, the parent hears of this end at once, though other processes are left. */
static void leave_the_rest(void)
{
	send_letter(&(struct letter){ .kind = LETTER_GOODBYE });
	keeper_exit(present.status);
}

static bool reap_others(void)
{
	bool any = false;
	int status;

	for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0; any = true)
		redial_child_ended(pid, status);
	return any;
}

/*
 * A daemon often forks twice. The middle process may fork and end while we look through /proc, and
 * then we see neither it nor its child. So finding none counts only if no child of ours has ended.
 */
static pid_t find_heir(void)
{
	pid_t heir;

	while (!(heir = processes_oldest_child()) && reap_others())
		;
	return heir;
}

static void main_ended(int wait_status)
{
	pid_t heir = find_heir();

	keeper.main = 0;
	present.status = wait_status;
	if (heir && keeper.phase == PHASE_RUNNING && !wait_status && !keeper.asked_to_end) {
		keeper.main = heir;
		notify_daemonised();
	} else if (heir && keeper.phase == PHASE_STOPPING) {
		processes_signal((int)keeper.policy->stop_signal);
	} else if (heir && keeper.phase == PHASE_RUNNING && failed_to_start()) {
		processes_remember();
		kill_program();
	} else if (heir && keeper.phase == PHASE_RUNNING) {
		leave_the_rest();
	}
	if (!keeper.main && keeper.phase != PHASE_STOPPING)
		keeper.phase = PHASE_ENDING;
}

void generation_child_ended(pid_t pid, int wait_status)
{
	if (pid == keeper.main)
		main_ended(wait_status);
	check_if_over();
}

static void hear_started(const struct letter *letter, struct letter *reply)
{
	keeper.monitor = letter->pid;
	keeper.phase = PHASE_RUNNING;
	reply->fd = tally_hand_over();
	reply->has_fd = reply->fd >= 0;
	shelf_open();
}

static void hear_diverged(const struct letter *letter)
{
	struct alarm alarm = { 0 };

	memcpy(&alarm, letter->body, smaller(letter->size, sizeof(alarm)));
	bans_add(&alarm);
	/* A program may have clients and never bind: it may have been started with its socket. */
	if (*alarm.client)
		generation_serves();
	if (letter->value == REMEDY_PROCESS) {
		restarts_log_kill(&alarm);
		return;
	}
	if (keeper.asked_to_end)
		return;
	/* One that diverges before it serves has failed to start, and no client is the cause. */
	if (!keeper.recovering) {
		restarts_begin(&alarm, NULL);
		present.replaced = true;
	}
	present.diverged = true;
	processes_remember();
	shelf_fill();
}

static void hear_status(const struct letter *letter, struct letter *reply)
{
	json_t *asked = letter_json(letter);

	letter_put_json(reply,
			tally_answer(json_string_value(json_object_get(asked, "request")) ?: "",
				     json_object_get(asked, "state")));
	json_decref(asked);
}

static void hear(const struct letter *letter, struct letter *reply)
{
	switch (letter->kind) {
	case LETTER_STARTED:
		hear_started(letter, reply);
		break;
	case LETTER_LOST:
		redial_lost((unsigned)letter->value);
		break;
	case LETTER_DIVERGED:
		hear_diverged(letter);
		break;
	case LETTER_FAILED:
		present.own_status = letter->value;
		keeper.phase = PHASE_ENDING;
		break;
	case LETTER_ENDED:
		tally_absorb(letter_json(letter));
		break;
	case LETTER_STATUS:
		hear_status(letter, reply);
		break;
	default:
		shelf_answer(letter, reply);
	}
}

static void on_letter(struct ev_loop *loop, ev_io *io, int events)
{
	AUTO_LETTER struct letter letter = { 0 }, reply = { 0 };

	(void)events;
	if (letter_receive(io->fd, &letter)) {
		hear(&letter, &reply);
		reply.number = letter.number;
		send_letter(&reply);
	} else if (!errno) {
		ev_io_stop(loop, io);
		close(io->fd);
		present.monitor_ended_ms = now_ms();
		tally_take_over();
		shelf_mend();
		check_if_over();
	}
}

void generation_start(void)
{
	int ends[2];
	unsigned skipped = redial_skipped();
	pid_t pid = socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) ? -1 : fork();

	keeper.generation++;
	if (pid < 0) {
		complain("cannot start the program: %m");
		keeper_exit(W_EXITCODE(STATUS_CANNOT_START, 0));
	}
	close(ends[pid ? 1 : 0]);
	if (!pid)
		keeper_become_program(
			&(struct generation){ keeper.id, keeper.generation, ends[1], skipped });
	present = (struct present){ 0 };
	keeper.phase = PHASE_STARTING;
	keeper.main = pid;
	keeper.monitor = 0;
	ev_io_init(&present.channel, on_letter, ends[0], EV_READ);
	ev_io_start(keeper.loop, &present.channel);
}
