/*
 * gdb's requests. Threads have the ids that they had in the leader. Registers and memory can only
 * be read, since a program that had been changed would no longer fit its recording.
 */
#include "base/cleanup.h"
#include "replay/gdb/internal.h"

/* Each byte may take two in a packet. */
#define PART_MAX (PACKET_MAX / 2 - 1)
#define THREADS_IN_PACKET 1000

static struct {
	struct task *stopped, *chosen;
	struct task *unlisted; /* The next thread to list. */
	const char *reason;
} session;

static bool is_live(const struct task *task)
{
	return !task->tracee.dead && !task->tracee.exiting;
}

static struct task *thread_named(const char *id)
{
	long tid = strtol(id, NULL, 16);
	struct task *task;

	if (tid <= 0)
		return session.stopped;
	LIST_FOREACH (task, &session.stopped->process->tasks, link)
		if (task->leader_tid == tid && is_live(task))
			break;
	return task;
}

static void add_success(bool succeeded)
{
	packet_add(succeeded ? "OK" : "E01");
}

static void tell_features(const char *rest)
{
	(void)rest;
	packet_add("PacketSize=%x;QStartNoAckMode+;swbreak+;exec-events+;qXfer:features:read+;"
		   "qXfer:auxv:read+;qXfer:exec-file:read+",
		   PACKET_MAX);
}

static void stop_acknowledging(const char *rest)
{
	(void)rest;
	packets_stop_acknowledging();
	add_success(true);
}

/* The request ends in ":OFFSET,LENGTH". */
static void add_part(const char *request, const void *bytes, size_t size)
{
	char *comma = NULL;
	const char *range = strrchr(request, ':');
	u64 offset = smaller(range ? strtoull(range + 1, &comma, 16) : size, size);
	u64 length = comma && *comma ? strtoull(comma + 1, NULL, 16) : 0;

	length = smaller(smaller(length, size - offset), PART_MAX);
	packet_add(offset + length < size ? "m" : "l");
	packet_add_binary((const u8 *)bytes + offset, length);
}

static void tell_machine(const char *rest)
{
	AUTO_FREE char *text = text_format(
		"<target><architecture>%s</architecture><osabi>GNU/Linux</osabi></target>",
		machine.name);

	add_part(rest, text, strlen(text));
}

static void tell_auxiliary_vector(const char *rest)
{
	AUTO_FCLOSE FILE *file = tracee_open_proc(&session.stopped->tracee, "auxv");
	u8 vector[4 * KIB];

	add_part(rest, vector, file ? fread(vector, 1, sizeof(vector), file) : 0);
}

static void tell_executable(const char *rest)
{
	const char *path = session.stopped->process->executable ?: "";

	add_part(rest, path, strlen(path));
}

static void list_more_threads(const char *rest)
{
	unsigned count = 0;

	(void)rest;
	for (; session.unlisted && count < THREADS_IN_PACKET;
	     session.unlisted = LIST_NEXT(session.unlisted, link))
		if (is_live(session.unlisted))
			packet_add("%c%x", count++ ? ',' : 'm', session.unlisted->leader_tid);
	if (!count)
		packet_add("l");
}

static void list_threads(const char *rest)
{
	session.unlisted = LIST_FIRST(&session.stopped->process->tasks);
	list_more_threads(rest);
}

static void choose_thread(const char *rest)
{
	struct task *task = *rest ? thread_named(rest + 1) : NULL;

	if (task && *rest == 'g')
		session.chosen = task;
	add_success(task);
}

static void tell_if_alive(const char *rest)
{
	add_success(thread_named(rest));
}

static void tell_current(const char *rest)
{
	if (!*rest)
		packet_add("QC%x", session.stopped->leader_tid);
}

static void tell_reason(const char *rest)
{
	(void)rest;
	packet_add("%s", session.reason);
}

static void tell_registers(const char *rest)
{
	(void)rest;
	machine_add_registers(session.chosen);
}

/* Reads "ADDRESS,SIZE". */
static u64 parse_range(const char *text, u64 *size)
{
	char *comma;
	u64 address = strtoull(text, &comma, 16);

	*size = *comma ? strtoull(comma + 1, NULL, 16) : 0;
	return address;
}

/* To the end of the page at most, as the next may be unmapped. gdb then asks for the rest. */
static void tell_memory(const char *rest)
{
	static u8 bytes[PART_MAX];
	u64 size, address = parse_range(rest, &size);

	size = smaller(smaller(size, PART_MAX), page_size() - address % page_size());
	if (tracee_read(&session.stopped->tracee, bytes, address, size))
		packet_add_hex(bytes, size);
	else
		add_success(false);
}

/* Another kind gets an empty reply, which tells gdb that there is no such thing here. */
static void set_point(const char *rest, bool on)
{
	u64 size, address = parse_range(rest + strnlen(rest, 2), &size);

	if (*rest == '0')
		add_success(breakpoint_set(session.stopped, address, on));
	else if ((*rest == '2' || *rest == '4') && machine.watches)
		add_success(watchpoint_set(session.stopped, address, size, *rest == '4', on));
}

static void add_point(const char *rest)
{
	set_point(rest, true);
}

static void remove_point(const char *rest)
{
	set_point(rest, false);
}

static void leave(const char *rest)
{
	(void)rest;
	add_success(true);
	packet_send();
	_exit(0);
}

static const struct {
	const char *start;
	void (*answer)(const char *rest);
	const char *reply; /* In place of that. */
} requests[] = {
	{ "qSupported", .answer = tell_features },
	{ "QStartNoAckMode", .answer = stop_acknowledging },
	{ "qXfer:features:read", .answer = tell_machine },
	{ "qXfer:auxv:read", .answer = tell_auxiliary_vector },
	{ "qXfer:exec-file:read", .answer = tell_executable },
	{ "qfThreadInfo", .answer = list_threads },
	{ "qsThreadInfo", .answer = list_more_threads },
	{ "qC", .answer = tell_current },
	{ "qAttached", .reply = "0" },
	{ "vCont?", .reply = "vCont;c;C;s;S" },
	{ "vKill", .answer = leave },
	{ "k", .answer = leave },
	{ "D", .answer = leave },
	{ "?", .answer = tell_reason },
	{ "H", .answer = choose_thread },
	{ "T", .answer = tell_if_alive },
	{ "g", .answer = tell_registers },
	{ "m", .answer = tell_memory },
	{ "Z", .answer = add_point },
	{ "z", .answer = remove_point },
	{ "G", .reply = "E01" },
	{ "M", .reply = "E01" },
	{ "P", .reply = "E01" },
};

/* Threads take turns as they were recorded, and so do signals, whatever gdb asks for them. */
static pid_t thread_to_step(const struct task *stopped, const char *actions)
{
	const char *step = strcasestr(actions, ";s");

	if (!step)
		return 0;
	step += 1 + strcspn(step + 1, ":;");
	const struct task *task = *step == ':' ? thread_named(step + 1) : NULL;

	return task ? task->leader_tid : stopped->leader_tid;
}

pid_t session_serve(struct task *stopped, const char *reason)
{
	const char *packet;

	session.stopped = session.chosen = stopped;
	session.unlisted = NULL;
	session.reason = reason;
	while (strncmp(packet = packet_receive(), "vCont;", strlen("vCont;")) != 0) {
		size_t i = 0;

		while (i < COUNT_OF(requests) &&
		       strncmp(packet, requests[i].start, strlen(requests[i].start)) != 0)
			i++;
		if (i < COUNT_OF(requests) && requests[i].answer)
			requests[i].answer(packet + strlen(requests[i].start));
		else if (i < COUNT_OF(requests))
			packet_add("%s", requests[i].reply);
		packet_send();
	}
	return thread_to_step(stopped, packet);
}
