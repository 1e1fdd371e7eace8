/* Turns a request and a recording's notes into a follower and a player, and runs them. */
#include "replay/replay.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "base/order.h"
#include "monitor/image/seed.h"
#include "policy/duration.h"
#include "policy/policy.h"
#include "proto/message.h"
#include "proto/record.h"
#include "replay/outcome.h"
#include "replay/player.h"
#include "replay/replayer.h"

struct showing {
	const struct replay_request *request;
	const struct notes *notes;
	const Dmvx__Divergence *divergence; /* The run's first, or NULL. */
	const Dmvx__Member *member;
	Dmvx__Hello hello;
	struct player player;
	char folder[sizeof("/tmp/dmvx-gdb-XXXXXX")];
	char *socket;
};

static bool choose_member(struct showing *showing, struct error *error)
{
	const Dmvx__Report *report = notes_divergence(showing->notes);
	int asked = showing->request->variant;
	u32 variant = asked != ANY_VARIANT ? (u32)asked : report ? report->variant : 1;
	const Dmvx__Note *note = variant <= FOLLOWERS_MAX ? showing->notes->members[variant] : NULL;

	if (!note)
		return fail(error,
			    "it has no variant %u; 0 is the leader, and followers start at 1",
			    variant);
	showing->member = note->member;
	return !strcmp(note->member->isa, DMVX_ISA) ||
	       fail(error, "variant %u ran on %.40s; replay it there, or choose another --variant",
		    variant, note->member->isa);
}

/* A program that never diverged does the same in any layout. */
static struct seed choose_seed(const struct showing *showing)
{
	const Dmvx__Note *last = showing->notes->last;
	u32 variant = showing->member->variant;
	struct seed seed = seed_make();

	if (last && variant < last->n_seeds && last->seeds[variant].len == SEED_SIZE)
		memcpy(seed.bytes, last->seeds[variant].data, SEED_SIZE);
	else
		complain("warning: the recording lacks its end, which holds the variants' layouts; "
			 "the addresses in this replay are new");
	return seed;
}

static bool choose_hold(struct showing *showing, struct error *error)
{
	const char *id = showing->request->until;
	const Dmvx__Report *report = id ? notes_report(showing->notes, id) : NULL;
	const Dmvx__Report *first = notes_report(showing->notes, NULL);

	if (!id)
		return true;
	if (!first)
		return fail(error, "it holds no divergence or crash for --until");
	if (!report)
		return fail(error, "it holds no report %.40s; its first is %.40s", id, first->id);
	if (!report->input)
		return fail(error, "report %.40s blames no input; leave out --until", report->id);
	showing->player.until = report;
	showing->player.feed->hold = report->input;
	return true;
}

/*
 * A follower's timeout allows for the time that the leader took, which a player does not take. And
 * gdb stops the monitor for as long as its user thinks. So only a recorded timeout is waited for.
 */
static bool choose_policy(struct showing *showing, struct error *error)
{
	static struct policy policy;
	bool timed_out =
		showing->divergence && showing->divergence->kind == DMVX__DIVERGENCE__KIND__TIMEOUT;

	if (!policy_from_text(&policy, showing->hello.policy, error))
		return false;
	if (!timed_out || showing->player.debugs)
		policy.timeout_ms = DURATION_MAX_MS;
	showing->hello.policy = policy_to_text(&policy);
	return true;
}

/* The greeting is this release's own, since the feed puts the records in its terms. */
static bool compose_hello(struct showing *showing, struct error *error)
{
	Dmvx__Hello *hello = &showing->hello;

	*hello = *showing->notes->hello->hello;
	hello->version = PROTOCOL_VERSION;
	hello->rows = ROW_COUNT;
	hello->variant = 1;
	hello->wants_seed = hello->wants_cores = false;
	MESSAGE_SET(hello, arbiter, DMVX__ARBITER__SECCOMP);
	MESSAGE_SET(hello, sandboxed, showing->notes->asked_count > 0);
	if (showing->request->follower_exec || !showing->member->variant)
		hello->follower_exec = (char *)showing->request->follower_exec;
	return choose_policy(showing, error);
}

/* By default, the program that the first report is about, from when it was forked or executed. */
static struct debug_target choose_target(const struct showing *showing)
{
	const Dmvx__Report *report = notes_report(showing->notes, NULL);
	struct debug_target target = { .socket = showing->socket,
				       .at_pause = showing->request->until,
				       .pid = showing->request->pid };

	if (!target.pid && report && report->pid) {
		target.pid = report->pid;
		target.stream = report->stream;
	}
	return target;
}

static bool make_socket_folder(struct showing *showing, struct error *error)
{
	strcpy(showing->folder, "/tmp/dmvx-gdb-XXXXXX");
	if (!mkdtemp(showing->folder))
		return fail(error, "cannot make a folder in /tmp for gdb: %s", strerror(errno));
	showing->socket = text_format("%s/socket", showing->folder);
	return true;
}

static pid_t start_follower(struct showing *showing, struct error *error)
{
	struct player *player = &showing->player;
	struct link *ends[2];

	if (!link_pair(ends, error) || (player->debugs && !make_socket_folder(showing, error)))
		return -1;
	struct debug_target target = choose_target(showing);
	struct seed seed = choose_seed(showing);

	player->board = mmap(NULL, sizeof(*player->board), PROT_READ | PROT_WRITE,
			     MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	pid_t pid = player->board == MAP_FAILED
			    ? -1
			    : replayer_start(ends[1], showing->member->variant, seed.bytes,
					     player->board, player->debugs ? &target : NULL);

	if (pid < 0)
		fail(error, "cannot start a process: %s", strerror(errno));
	link_free(ends[1]);
	player->link = ends[0];
	return pid;
}

static bool awaits_debugger(const struct player *player)
{
	return player->debugs && !player->hung_up && !load_acquire(&player->board->gdb_is_due);
}

static void play_under_debugger(struct showing *showing)
{
	struct player *player = &showing->player;

	while (awaits_debugger(player) && player->status == NO_STATUS)
		player_turn(player);
	if (!load_acquire(&player->board->gdb_is_due)) {
		complain("gdb was not started, since the replay never came to the place to debug");
		return;
	}
	pid_t gdb = showing->request->start_debugger(showing->socket);

	if (gdb < 0) {
		player->status = STATUS_CANNOT_START;
		return;
	}
	/* The terminal sends these to gdb too, and they are meant for it. */
	signal(SIGINT, SIG_IGN);
	signal(SIGQUIT, SIG_IGN);
	while (!waitpid(gdb, NULL, player->hung_up ? 0 : WNOHANG))
		player_turn(player);
}

static int play(struct showing *showing, pid_t monitor)
{
	struct player *player = &showing->player;

	player_greet(player, &showing->hello);
	if (player->debugs)
		play_under_debugger(showing);
	while (!player->debugs && player->status == NO_STATUS)
		player_turn(player);
	/* It may be waiting for gdb. The kernel ends its variant with it. */
	if (player->debugs && load_acquire(&player->board->gdb_is_due))
		kill(monitor, SIGKILL);
	link_free(player->link);
	waitpid(monitor, NULL, 0);
	return player->status == NO_STATUS ? outcome_of_run(showing->notes) : player->status;
}

static bool prepare(struct showing *showing, int fd, struct error *error)
{
	if (fd < 0)
		return fail(error, "%s", strerror(errno));
	showing->notes = notes_read(fd, error);
	if (!showing->notes)
		return false;
	const Dmvx__Report *report = notes_divergence(showing->notes);
	struct feed *feed = feed_open(fd, showing->notes, error);

	showing->divergence = report ? report->divergence : NULL;
	showing->player.feed = feed;
	if (!feed || !choose_member(showing, error) || !choose_hold(showing, error))
		return false;
	if (!showing->member->variant && report)
		feed_swap(feed, report->divergence);
	return compose_hello(showing, error);
}

int replay_run(const struct replay_request *request)
{
	AUTO_CLOSE int fd = open(request->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	static struct showing showing;
	struct error error;
	int status = STATUS_CANNOT_START;

	showing.request = request;
	showing.player = (struct player){ .path = request->path,
					  .debugs = request->start_debugger,
					  .status = NO_STATUS };
	signal(SIGCHLD, SIG_DFL);
	pid_t monitor = prepare(&showing, fd, &error) ? start_follower(&showing, &error) : -1;

	if (monitor < 0)
		complain("cannot replay %s: %s", request->path, error.text);
	else
		status = play(&showing, monitor);
	if (showing.socket) {
		unlink(showing.socket);
		rmdir(showing.folder);
	}
	return status;
}
