#include "monitor/run/cores.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/cleanup.h"
#include "base/path.h"
#include "monitor/run/internal.h"
#include "report/core.h"

#define SUFFIX ".core"
#define FILES_IN_DIRECTORY_MAX 64
#define CRASHES_MAX 4

/* Cores must not fill the disk that the program and its log may need. */
#define FREE_SPACE_MIN (256 * MIB)
#define FREE_SHARE_MIN 20

/* How far a follower may be ahead of its link. Its report waits behind that much. */
#define UNSENT_MAX MIB
#define POLL_US 200

/* A core on its way into the directory. */
struct core_output {
	int fd; /* Negative once it has failed or ended. */
	char *path;
	u64 size;
	u32 stream;
	bool ended;
};

static struct {
	bool wanted;
	char *directory;
	int directory_fd;
	unsigned crashes;
	/* A follower may send those of several crashes before the leader logs the first. */
	struct core_output incoming[FOLLOWERS_MAX][CRASHES_MAX + 1];
	unsigned received[FOLLOWERS_MAX];
} cores;

bool cores_wanted(void)
{
	return cores.wanted;
}

void cores_start_sending(void)
{
	cores.wanted = true;
}

/* Both variants' together must fit in the timeout, and in the ending's twenty periods. */
u64 cores_patience_ms(void)
{
	return cores.wanted ? run.policy->timeout_ms * 2UL / 5 : 0;
}

bool cores_admit_crash(void)
{
	return cores.wanted && cores.crashes++ < CRASHES_MAX;
}

static int is_core(const struct dirent *entry)
{
	const char *dot = strrchr(entry->d_name, '.');

	return dot && !strcmp(dot, SUFFIX);
}

static bool has_room(void)
{
	struct dirent **entries = NULL;
	int count = scandirat(cores.directory_fd, ".", &entries, is_core, NULL);

	for (int i = 0; i < count; i++)
		free(entries[i]);
	free(entries);
	if (count >= FILES_IN_DIRECTORY_MAX)
		log_notice(run.log, "no more cores are written, as %s holds %d; remove some",
			   cores.directory, FILES_IN_DIRECTORY_MAX);
	return count < FILES_IN_DIRECTORY_MAX;
}

bool cores_open(const char *directory, struct error *error)
{
	if (!directory)
		return true;
	cores.directory = absolute_path(directory);
	if ((mkdir(directory, 0700) && errno != EEXIST) ||
	    (cores.directory_fd = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0 ||
	    faccessat(cores.directory_fd, ".", W_OK | X_OK, 0))
		return fail(error,
			    "cannot write in --cores %s: %s; name a directory that can be made",
			    directory, strerror(errno));
	cores.wanted = has_room();
	return true;
}

/* Nothing of the name comes from a follower but a number. */
static struct core_output output_begin(u32 stream, pid_t pid, const char *variant)
{
	AUTO_FREE char *name = text_format("%s-%u-%s" SUFFIX, run.id, (unsigned)pid, variant);
	struct core_output output = { .fd = -1, .stream = stream };

	if (!has_room())
		return output;
	output.fd = openat(cores.directory_fd, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (output.fd < 0)
		log_notice(run.log, "cannot write the core %s/%s: %m", cores.directory, name);
	else
		output.path = text_format("%s/%s", cores.directory, name);
	return output;
}

static bool disk_has_room(int fd)
{
	struct statfs disk;

	if (fstatfs(fd, &disk))
		return true;
	errno = ENOSPC;
	return disk.f_bavail >=
	       smaller(FREE_SPACE_MIN / (u64)disk.f_bsize, disk.f_blocks / FREE_SHARE_MIN);
}

static bool output_add(struct core_output *output, const u8 *bytes, size_t size)
{
	if (output->fd < 0)
		return false;
	errno = EFBIG;
	if ((output->size += size) <= CORE_SIZE_MAX && disk_has_room(output->fd) &&
	    write(output->fd, bytes, size) == (ssize_t)size)
		return true;
	log_notice(run.log, "the core %s is cut short: %m", output->path);
	close(take_fd(&output->fd));
	return false;
}

static void output_end(struct core_output *output, bool whole)
{
	output->ended = true;
	if (output->fd < 0)
		return;
	if (!whole)
		log_notice(
			run.log,
			"the core %s is cut short: it may take 1 GiB, and 40%% of failure.timeout",
			output->path);
	close(take_fd(&output->fd));
}

void cores_heard(unsigned peer, const Dmvx__CorePart *part)
{
	unsigned *count = &cores.received[peer];
	struct core_output *output = *count ? &cores.incoming[peer][*count - 1] : NULL;
	AUTO_FREE char *variant = text_format("follower%u", peer + 1);

	if (!cores.wanted)
		return;
	if (!output || output->ended) {
		if (*count == COUNT_OF(cores.incoming[peer]))
			return;
		output = &cores.incoming[peer][(*count)++];
		*output = output_begin(part->stream, part->pid, variant);
	}
	if (part->has_whole)
		output_end(output, part->whole);
	else
		output_add(output, part->data.data, part->data.len);
}

/* The one that the alarm is about comes first. */
static size_t list_threads(struct task *first, struct core_thread *threads)
{
	size_t count = 0;
	struct task *task;

	ending_halt(first->process);
	LIST_FOREACH (task, &first->process->tasks, link) {
		struct core_thread thread = { task->tracee.tid, .shown_tid = task->leader_tid };

		if (task->tracee.exiting || !side_program_state(task, &thread.state))
			continue;
		threads[count++] = thread;
		if (task == first) {
			threads[count - 1] = threads[0];
			threads[0] = thread;
		}
	}
	return count;
}

/* Where the parts of one core go. */
struct core_delivery {
	ev_tstamp deadline;
	struct core_output *output;
	Dmvx__CorePart *part;
	u64 given; /* What the link will have sent in all, once it has sent the last part. */
};

static bool dump(struct task *task, int signal, bool (*take)(void *, const u8 *, size_t),
		 struct core_delivery delivery)
{
	AUTO_FREE struct core_thread *threads = must(calloc(tasks_count(), sizeof(*threads)));
	struct core_subject subject = { .shown_pid = task->process->leader_pid,
					.signal = signal,
					.threads = threads,
					.thread_count = list_threads(task, threads),
					.omitted_start = run.window,
					.omitted_end = run.window + WINDOW_SIZE,
					.take = take,
					.context = &delivery };

	delivery.deadline = ev_time() + (double)cores_patience_ms() / 1000;
	return subject.thread_count && core_write(&subject);
}

static bool write_part(void *context, const u8 *bytes, size_t size)
{
	const struct core_delivery *delivery = context;

	return ev_time() < delivery->deadline && output_add(delivery->output, bytes, size);
}

static void send_message(Dmvx__CorePart *part)
{
	Dmvx__Control message = DMVX__CONTROL__INIT;

	message.body_case = DMVX__CONTROL__BODY_CORE_PART;
	message.core_part = part;
	peers_send(&message);
}

/* The connector gives up a link for which too much is queued, so this waits for it. */
static bool send_part(void *context, const u8 *bytes, size_t size)
{
	struct core_delivery *delivery = context;
	Dmvx__CorePart part = *delivery->part;

	MESSAGE_SET(&part, data, ((ProtobufCBinaryData){ size, (u8 *)bytes }));
	send_message(&part);
	delivery->given += size;
	while (connector_counters(peers_connector()).bytes_sent + UNSENT_MAX < delivery->given &&
	       ev_time() < delivery->deadline) {
		usleep(POLL_US);
		/* No stream has that number. Any order hands the connector what is queued. */
		connector_flush(peers_connector(), 0);
	}
	return ev_time() < delivery->deadline;
}

void cores_send(struct task *task, int signal)
{
	Dmvx__CorePart part = DMVX__CORE_PART__INIT;

	if (!cores.wanted || !task || task->tracee.dead)
		return;
	part.stream = task->process->group->stream;
	part.pid = task->process->leader_pid;
	bool whole = dump(
		task, signal, send_part,
		(struct core_delivery){
			.part = &part, .given = connector_counters(peers_connector()).bytes_sent });

	MESSAGE_SET(&part, whole, whole);
	send_message(&part);
}

static void list_output(json_t *paths, struct core_output *output)
{
	if (output->path)
		json_array_append_new(paths, log_text(output->path));
	free(output->path);
	output->path = NULL;
}

void cores_gather(json_t *fields, u32 stream, struct task *task, int signal)
{
	if (!cores.wanted)
		return;
	json_t *paths = must(json_array());

	if (task && !task->tracee.dead) {
		struct core_output own = output_begin(stream, task->process->pid, "leader");

		output_end(&own, dump(task, signal, write_part,
				      (struct core_delivery){ .output = &own }));
		list_output(paths, &own);
	}
	for (unsigned peer = 0; peer < FOLLOWERS_MAX; peer++)
		for (unsigned i = 0; i < cores.received[peer]; i++)
			if (cores.incoming[peer][i].ended &&
			    cores.incoming[peer][i].stream == stream)
				list_output(paths, &cores.incoming[peer][i]);
	json_object_set_new(fields, "cores", paths);
}
