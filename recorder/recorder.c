/* The monitor's part: it starts the scribe, and takes notes. */
#include "recorder/recorder.h"

#include <errno.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "base/order.h"
#include "monitor/run/onlookers.h"
#include "proto/message.h"
#include "proto/record.h"
#include "recorder/internal.h"
#include "report/log.h"

#define CHECK_SECONDS 0.25

/* The connector waits for the scribe, and must be back well before it is taken for frozen. */
#define PATIENCE_SHARE 4

static struct {
	const char *given_path;
	char *path;
	u64 limit;
	struct log *log;
	ev_timer check;
	pid_t scribe;
	int socket;
	bool greeted, begun;
	u32 alarmed;			      /* The follower that the next report is about. */
	Dmvx__Question *asked[FOLLOWERS_MAX]; /* The leader answers each one at once. */
} taking;

static void take_note(const Dmvx__Note *note)
{
	size_t size;
	AUTO_FREE u8 *clip = note_pack(note, &size);

	spool_put(TRACK_NOTES, clip, size);
}

#define TAKE_NOTE(part, value)                      \
	do {                                        \
		Dmvx__Note note = DMVX__NOTE__INIT; \
                                                    \
		note.part = (value);                \
		take_note(&note);                   \
	} while (0)

static void note_origin(void)
{
	Dmvx__Origin origin = DMVX__ORIGIN__INIT;
	char *names[ROW_COUNT];

	for (size_t row = 0; row < ROW_COUNT; row++)
		names[row] = (char *)rows[row].name;
	origin.release = DMVX_VERSION;
	origin.isa = DMVX_ISA;
	origin.rows = names;
	origin.n_rows = ROW_COUNT;
	MESSAGE_SET(&origin, protocol, PROTOCOL_VERSION);
	MESSAGE_SET(&origin, sandboxed, prctl(PR_GET_SECCOMP, 0, 0, 0, 0) != 0);
	TAKE_NOTE(origin, &origin);
}

static void note_member(u32 variant, const char *isa, ProtobufCBinaryData seed)
{
	Dmvx__Member member = DMVX__MEMBER__INIT;

	member.isa = (char *)isa;
	MESSAGE_SET(&member, variant, variant);
	if (seed.len == SEED_SIZE)
		memcpy(spools->seeds[variant].bytes, seed.data, SEED_SIZE);
	TAKE_NOTE(member, &member);
}

static void note_answer(Dmvx__Question *question, const Dmvx__Answer *answer)
{
	Dmvx__Asked asked = DMVX__ASKED__INIT;

	asked.question = question;
	asked.has_error = answer->has_error;
	asked.error = answer->error;
	TAKE_NOTE(asked, &asked);
}

static void note_message(unsigned peer, const Dmvx__Control *message)
{
	switch (message->body_case) {
	case DMVX__CONTROL__BODY_HELLO:
		if (!taking.greeted)
			TAKE_NOTE(hello, message->hello);
		taking.greeted = true;
		break;
	case DMVX__CONTROL__BODY_BEGIN:
		if (!taking.begun)
			TAKE_NOTE(begin, message->begin);
		taking.begun = true;
		break;
	case DMVX__CONTROL__BODY_WELCOME:
		note_member(peer + 1, message->welcome->isa, message->welcome->seed);
		break;
	case DMVX__CONTROL__BODY_QUESTION:
		taking.asked[peer] = message->question;
		break;
	case DMVX__CONTROL__BODY_ANSWER:
		note_answer(taking.asked[peer], message->answer);
		break;
	case DMVX__CONTROL__BODY_DIVERGENCE:
		/* The first to explain itself is reported, even if another's alarm came sooner. */
		if (!taking.alarmed || !message->divergence->unexplained)
			taking.alarmed = peer + 1;
		break;
	default:
		break;
	}
}

static void note_report(const json_t *fields, const Dmvx__Report *known)
{
	Dmvx__Report report = *known;

	report.id = (char *)json_string_value(json_object_get(fields, "id"));
	report.summary = (char *)json_string_value(json_object_get(fields, "summary"));
	MESSAGE_SET(&report, variant, taking.alarmed ?: 1);
	taking.alarmed = 0;
	TAKE_NOTE(report, &report);
}

/* The log drops a notice that it has had before. */
static bool tell_if_cut(void)
{
	int cause = load_acquire(&spools->cut);

	if (cause)
		log_notice(taking.log, "the recording in %s has ended, and the run goes on: %s",
			   taking.path, cut_text(cause));
	return cause;
}

static void check_scribe(struct ev_loop *loop, ev_timer *timer, int events)
{
	(void)events;
	if (poll(&(struct pollfd){ .fd = taking.socket }, 1, 0) == 1)
		spools_cut(CUT_BY_DEATH);
	if (tell_if_cut())
		ev_timer_stop(loop, timer);
}

static bool start_scribe(struct recording_writer *file)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
		return false;
	taking.socket = ends[0];
	taking.scribe = fork();
	if (!taking.scribe)
		scribe_run(file, taking.limit, ends[1]);
	close(ends[1]);
	return taking.scribe > 0;
}

static bool start(const struct recorder_setup *setup, struct error *error)
{
	struct recording_writer file;

	taking.log = setup->log;
	taking.path = setup->generation > 1
			      ? text_format("%s.%u", taking.given_path, setup->generation)
			      : must(strdup(taking.given_path));
	if (!recording_create(&file, taking.path, error))
		return false;
	spools = mmap(NULL, sizeof(*spools), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1,
		      0);
	bool started = spools != MAP_FAILED && start_scribe(&file);

	close(file.fd);
	if (!started)
		return fail(error, "cannot start the recorder: %s", strerror(errno));
	spools->patience_ms = setup->timeout_ms / PATIENCE_SHARE;
	note_origin();
	note_member(0, DMVX_ISA, (ProtobufCBinaryData){ SEED_SIZE, (u8 *)setup->seed });
	connector_tap(streams_tap);
	ev_timer_init(&taking.check, check_scribe, CHECK_SECONDS, CHECK_SECONDS);
	ev_timer_start(setup->loop, &taking.check);
	return true;
}

/* The ending's deadline interrupts this wait. The scribe then finishes alone. */
static void end(int wait_status)
{
	send(taking.socket, &wait_status, sizeof(wait_status), MSG_NOSIGNAL);
	if (load_acquire(&spools->cut) != CUT_BY_LAG)
		waitpid(taking.scribe, NULL, 0);
	tell_if_cut();
}

const struct recorder *recorder_prepare(const char *path, u64 limit)
{
	static const struct recorder recorder = { start, note_message, note_report, end };

	taking.given_path = path;
	taking.limit = limit;
	return &recorder;
}
