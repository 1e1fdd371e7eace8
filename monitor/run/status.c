/* Answers dmvx status and dmvx detach. A keeper adds what it knows, and grants the other requests.
 */
#include <errno.h>
#include <fcntl.h>

#include "base/cleanup.h"
#include "connector/link/deadline.h"
#include "monitor/desk.h"
#include "monitor/peers/keeper.h"
#include "monitor/run/internal.h"
#include "monitor/run/roll.h"

static struct desk desk;
static int desk_fd;
static json_t *identity;

static struct {
	u64 since_ms; /* 0 while a follower is live. */
	u64 earlier_ms;
} unprotected;

/* Those that have checked all so far, over a link that works. */
static unsigned protecting(void)
{
	return peers_live() & ~peers_late() & ~connector_counters(peers_connector()).doubted;
}

static u64 unprotected_ms(void)
{
	return unprotected.earlier_ms +
	       (unprotected.since_ms ? now_ms() - unprotected.since_ms : 0);
}

static void note_protection(struct ev_loop *loop, ev_prepare *watcher, int events)
{
	(void)loop, (void)watcher, (void)events;
	if (!protecting() == !!unprotected.since_ms)
		return;
	unprotected.earlier_ms = unprotected_ms();
	unprotected.since_ms = protecting() ? 0 : now_ms();
}

static void list_absent(const char *name, json_t *followers)
{
	json_array_append_new(followers,
			      json_pack("{so sb}", "name", log_text(name), "live", false));
}

static const char *state(size_t followers)
{
	unsigned live = protecting();

	if (!live)
		return "unprotected";
	for (unsigned peer = 0; peer < peers_count(); peer++)
		if (live >> peer & 1 && timeouts_is_silent(peer))
			return "silent";
	return live == (1U << followers) - 1 ? "protected" : "degraded";
}

static json_t *describe(void)
{
	json_t *followers = json_array();

	for (unsigned peer = 0; peer < peers_count(); peer++)
		json_array_append_new(followers,
				      json_pack("{so sb}", "name", log_text(peers_name(peer)),
						"live", protecting() >> peer & 1));
	roll_each_absent(list_absent, followers);
	json_t *reply = json_pack(
		"{ss so so so sI}", "state", state(json_array_size(followers)), "pid",
		process_root() ? json_integer(process_root()->pid) : json_null(), "followers",
		followers, "stats", stats_json(), "unprotected_ms", unprotected_ms());

	json_object_update(reply, identity);
	return reply;
}

static void detach(const struct ucred *asker)
{
	/* A divergence that is still being described must not be lost with its follower. */
	divergence_conclude();
	if (!peers_heard())
		return;
	AUTO_FREE char *text =
		text_format("dmvx detach asks (uid %u, pid %d)", asker->uid, asker->pid);

	run_detach(text);
}

static json_t *ask_keeper(const char *request)
{
	AUTO_LETTER struct letter question = { .kind = LETTER_STATUS }, reply = { 0 };

	letter_put_json(&question,
			json_pack("{so so}", "request", log_text(request), "state", describe()));
	json_t *answer = keeper_ask(question, &reply) ? letter_json(&reply) : NULL;

	return answer ?: status_refusal("has a dmvx-run that does not answer; is it stopped?");
}

static json_t *answer(const char *request, const struct ucred *asker)
{
	bool for_keeper = !strcmp(request, STATUS_REQUEST_RESTART) ||
			  !strncmp(request, STATUS_REQUEST_UNBAN, strlen(STATUS_REQUEST_UNBAN));

	if (!strcmp(request, STATUS_REQUEST_DETACH))
		detach(asker);
	else if (!for_keeper && strcmp(request, STATUS_REQUEST_SHOW) != 0)
		return status_refusal("does not know that request");
	if (keeper_is_there())
		return ask_keeper(request);
	return for_keeper ? status_refusal("cannot do that; it needs failure.on-divergence or "
					   "failure.on-follower-loss = recover")
			  : describe();
}

static bool is_programs(pid_t pid)
{
	FOR_EACH_PROCESS (process)
		if (process->pid == pid)
			return true;
	return false;
}

/* A keeper has the socket, so that it outlasts this monitor. */
static int take_socket(void)
{
	AUTO_LETTER struct letter reply = { 0 };

	if (!keeper_ask((struct letter){ .kind = LETTER_STARTED, .pid = getpid() }, &reply))
		return desk_socket(run.id);
	return reply.has_fd ? fcntl(reply.fd, F_DUPFD_CLOEXEC, 3) : -1;
}

void status_start(const struct launch *launch)
{
	static ev_prepare watcher;

	identity = desk_identity(launch->name, launch->program);
	desk = (struct desk){ .loop = run.loop, .answer = answer, .is_programs = is_programs };
	desk_fd = take_socket();
	if (!desk_open(&desk, desk_fd))
		log_notice(run.log, "dmvx status will not list this run: cannot listen: %s",
			   strerror(errno));
	ev_prepare_init(&watcher, note_protection);
	ev_prepare_start(run.loop, &watcher);
}

void status_stop(void)
{
	AUTO_LETTER struct letter last = { .kind = LETTER_ENDED };

	if (!identity)
		return;
	desk_close(&desk);
	close(take_fd(&desk_fd));
	if (!keeper_is_there())
		return;
	letter_put_json(&last, describe());
	keeper_tell(last);
}
