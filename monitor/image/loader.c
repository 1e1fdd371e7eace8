/*
 * The dynamic loader's file calls are private, since variants may be different builds. Each piece
 * of code that it maps is agreed. The monitor also has it preload the shims, by answering for
 * /etc/ld.so.preload: unlike a variable, that cannot be seen or dropped by the program.
 */
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/syscall.h>

#include "base/cleanup.h"
#include "base/home.h"
#include "monitor/image/internal.h"
#include "monitor/image/stand-in.h"
#include "proto/isa.h"

#define PRELOAD_PATH "/etc/ld.so.preload"
#define LOADER_RECORD_MAX (16 * KIB)

struct shim {
	const char *name; /* No such file need exist, and its name is as long in every variant. */
	int fd;
};

struct loader_role {
	/* The path to look up in place of the one that the loader gave. May be NULL. */
	const char *(*own_path)(struct task *task, const char *path);
	/* Makes the open, and says whether the leader's found no free descriptor. */
	s64 (*open)(struct task *task, const char *path, bool *table_was_full);
};

static struct shim shims[4];
static unsigned shim_count;

static bool add_shim(const char *name, const char *file, struct error *error)
{
	AUTO_FREE char *path = home_path(file);
	int fd = open(path, O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return fail(error, "cannot read %s: %s; reinstall dmvx", path, strerror(errno));
	shims[shim_count++] = (struct shim){ name, fd };
	return true;
}

/* See shims/builds/. The one for recordings needs no library that the program would not load. */
static bool add_builds_shim(struct error *error)
{
	if (images.setup.policy->any_builds)
		return add_shim("/dmvx/libdmvx-builds.so", "lib/dmvx/libdmvx-builds.so", error);
	return !images.setup.recorded ||
	       add_shim("/dmvx/libdmvx-recorded.so", "lib/dmvx/libdmvx-recorded.so", error);
}

bool loader_open_shims(struct error *error)
{
	const char *heap = images.setup.variant ? "lib/dmvx/libdmvx-heap-typed.so"
						: "lib/dmvx/libdmvx-heap-system.so";

	return add_shim("/dmvx/libdmvx-shims.so", "lib/dmvx/libdmvx-shims.so", error) &&
	       add_builds_shim(error) &&
	       (!images.setup.policy->copies_mappings ||
		add_shim("/dmvx/libdmvx-copies.so", "lib/dmvx/libdmvx-copies.so", error)) &&
	       (!images.setup.policy->typed_heap || add_shim("/dmvx/libdmvx-heap.so", heap, error));
}

static const struct shim *shim_named(const char *path)
{
	for (unsigned i = 0; path && i < shim_count; i++)
		if (!strcmp(path, shims[i].name))
			return &shims[i];
	return NULL;
}

static s64 give_preload_list(struct task *task)
{
	AUTO_FREE char *path = text_format("/proc/%d/root" PRELOAD_PATH, task->tracee.tid);
	AUTO_CLOSE int list = memfd_create("dmvx-preload", MFD_CLOEXEC);
	AUTO_CLOSE int real = open(path, O_RDONLY | O_CLOEXEC);

	for (unsigned i = 0; i < shim_count; i++)
		dprintf(list, "%s\n", shims[i].name);
	if (real >= 0)
		sendfile(list, real, NULL, MIB);
	return task_give_fd(task, list);
}

/* Opened anew, because the loader reads from the descriptor's own position. */
static s64 give_shim(struct task *task, const struct shim *shim)
{
	AUTO_FREE char *path = text_format("/proc/self/fd/%d", shim->fd);
	AUTO_CLOSE int copy = open(path, O_RDONLY | O_CLOEXEC);

	return task_give_fd(task, copy);
}

static struct loader_file *loader_file(struct task *task, u64 fd, bool open)
{
	struct loader_file *files = task->process->image->loader_files;

	for (struct loader_file *file = files; file < files + LOADER_FILES_MAX; file++)
		if (file->open == open && (!open || file->fd == (s32)fd))
			return file;
	return NULL;
}

static u64 name_of(const char *path)
{
	u64 digest[DIGEST_SIZE / sizeof(u64)];

	digest_compute((u8 *)digest, path ?: "", path ? strlen(path) : 0, 0);
	return digest[0];
}

u64 loader_name_of(struct task *task, u64 fd)
{
	const struct loader_file *file = loader_file(task, fd, true);

	return file ? file->name : 0;
}

static s64 run_call(struct task *task)
{
	return task_call(task, task->call.number, task->call.registers);
}

/* A follower has not changed its root, so its loader is sent to where the leader's looks. */
static const char *inside_root(struct task *task, const char *path)
{
	if (!task->process->root || path[0] != '/')
		return path;
	return task_keep(task, text_format("%s%s", task->process->root, path));
}

/* A name that came from the leader's files may lead to the libraries of the leader's ISA. */
static const char *of_own_isa(struct task *task, const char *path)
{
	size_t length;
	const char *isa = images.setup.plan->mixed_isas ? isa_in_path(path, &length) : NULL;

	if (!isa)
		return path;
	return task_keep(task,
			 text_format("%.*s" DMVX_ISA "%s", (int)(isa - path), path, isa + length));
}

static const char *followers_path(struct task *task, const char *path)
{
	return inside_root(task, of_own_isa(task, path));
}

static void redirect_path(struct task *task, const char *path)
{
	const char *own = path && images.setup.loader->own_path
				  ? images.setup.loader->own_path(task, path)
				  : path;

	if (own != path)
		call_redirect(&task->call, 1, stage_bytes(task, own, strlen(own) + 1));
}

/* Waits for the stream's next record, whoever's it is, and leaves it there. */
static bool record_comes_next(struct task *task, enum row_number row)
{
	struct record front = { .type = RECORD_CONFIRM };

	/* Held output is confirmed before a call's record, once. */
	for (int i = 0; i < 2 && front.type == RECORD_CONFIRM; i++) {
		const u8 *bytes = stream_peek(&task->call, sizeof(front));

		if (!bytes)
			return false;
		memcpy(&front, bytes, sizeof(front));
		if (front.type == RECORD_CONFIRM) {
			stream_consume(&task->call, sizeof(front));
			group_flush(task->process->group);
		}
	}
	return front.row == row && front.task == task->seat.task;
}

/*
 * A follower has few real descriptors, so its own open would succeed where the leader's found no
 * free one. It waits to hear only if that can be, since the leader's next record may be far off.
 */
static bool leaders_table_was_full(struct task *task)
{
	return predict_highest(&task->call) + 1UL + LOADER_FILES_MAX >=
		       task->process->descriptor_limit &&
	       record_comes_next(task, ROW_table_full);
}

static s64 lead_open(struct task *task, const char *path, bool *table_was_full)
{
	s64 fd = run_call(task);

	(void)path;
	*table_was_full = fd == -EMFILE;
	return fd;
}

/* A copy of the record that starts that far into the stream, since the variant can write the ring.
 */
static const struct record *peek_record(struct task *task, u64 offset)
{
	const u8 *bytes = stream_peek(&task->call, offset + sizeof(struct record));
	struct record header;

	if (!bytes)
		return NULL;
	memcpy(&header, bytes + offset, sizeof(header));
	if (header.size < sizeof(header) || header.size > LOADER_RECORD_MAX ||
	    header.annex_size > header.size ||
	    !(bytes = stream_peek(&task->call, offset + header.size)))
		return NULL;
	void *copy = memcpy(task_keep(task, malloc(header.size)), bytes + offset, header.size);

	return memcpy(copy, &header, sizeof(header));
}

/* The library that the leader is about to map, if its loader found that under this path. */
static const Dmvx__Executable *leaders_library(struct task *task, const char *path)
{
	bool may_follow =
		record_comes_next(task, ROW_library) || record_comes_next(task, ROW_getcwd);
	const struct record *record = may_follow ? peek_record(task, 0) : NULL;

	/* For a relative path, the loader first asks where it is. */
	if (record && record->row == ROW_getcwd && record->type == RECORD_CALL && path &&
	    path[0] != '/')
		record = peek_record(task, ROUND_UP(record->size, RECORD_ALIGN));
	if (!record || record->row != ROW_library)
		return NULL;
	const Dmvx__Annex *annex = task_unpack(
		task, &dmvx__annex__descriptor,
		(const u8 *)record + record->size - record->annex_size, record->annex_size);

	return annex && annex->executable && annex->executable->name == name_of(path)
		       ? annex->executable
		       : NULL;
}

/* Such a number means another file in a follower, or none. */
static bool names_descriptor(const char *path)
{
	return !fnmatch("/proc/*/fd/*", path, 0) || !fnmatch("/dev/fd/*", path, 0);
}

static s64 follow_open(struct task *task, const char *path, bool *table_was_full)
{
	*table_was_full = leaders_table_was_full(task);
	if (*table_was_full)
		return -EMFILE;
	s64 fd = path && names_descriptor(path) ? -ENOENT : run_call(task);
	const Dmvx__Executable *library =
		fd == -ENOENT || fd == -EACCES ? leaders_library(task, path) : NULL;
	s64 stand_in = library ? stand_in_give(task, library) : -1;

	return stand_in < 0 ? fd : stand_in;
}

const struct loader_role loader_as_leader = { .open = lead_open };
const struct loader_role loader_as_follower = { followers_path, follow_open };

void loader_note_full_table(struct group *group)
{
	group->table_full_at = group_position(group) + 1;
}

/* Loaders differ in how many places they try, and only a recorded call can free a descriptor. */
static bool table_is_still_full(const struct group *group)
{
	return group->table_full_at == group_position(group) + 1;
}

/* Without them the loader would go on, in this variant alone. */
static s64 open_shims(struct task *task, const struct shim *shim)
{
	s64 fd = shim ? give_shim(task, shim) : give_preload_list(task);

	if (fd < 0)
		task_fail(task, "cannot give the shims to %s: %s", task->process->executable,
			  strerror((int)-fd));
	return fd;
}

static bool open_file(struct task *task, const char *path, struct event *event)
{
	struct loader_file *file = loader_file(task, 0, false);
	const struct shim *shim = task->process->image->started ? NULL : shim_named(path);
	bool was_full = false;
	s64 fd;

	if (!file || !file_can_open_local(argument(&task->call, 2)))
		return false;
	if (shim || (path && !strcmp(path, PRELOAD_PATH)))
		fd = open_shims(task, shim);
	else if (table_is_still_full(task->process->group))
		fd = -EMFILE;
	else
		fd = images.setup.loader->open(task, path, &was_full);
	*file = (struct loader_file){
		.open = fd >= 0, .is_shim = shim, .fd = (int)fd, .name = name_of(path)
	};
	if (was_full)
		event->row = ROW_table_full;
	else
		tracee_return(&task->tracee, fd);
	return true;
}

static bool look_up(struct task *task, struct event *event)
{
	const char *path = task_read_path(task, argument(&task->call, 1));
	u16 row = task->call.decoded.row;

	if (row == ROW_newfstatat && path && !path[0])
		return loader_file(task, argument(&task->call, 0), true);
	redirect_path(task, path);
	if (row == ROW_openat)
		return open_file(task, path, event);
	if (row == ROW_faccessat2 && path && !strcmp(path, PRELOAD_PATH))
		tracee_return(&task->tracee, 0);
	else if (task->in_hand.extents)
		tracee_return(&task->tracee, run_call(task));
	return true;
}

static bool is_first_mapping(const struct loader_file *file, u64 flags)
{
	return file && !file->mapped && flags & MAP_DENYWRITE;
}

/*
 * The loader takes a library's whole span with its first mapping of the file. If that must be
 * aligned to more than a page, it first reserves room with no access.
 */
s64 loader_map(struct task *task)
{
	u64 arguments[CALL_ARGS];

	registers_arguments(&task->tracee.site, arguments);
	struct loader_file *file = loader_file(task, arguments[4], true);
	bool is_first = is_first_mapping(file, arguments[3]);

	if ((is_first || !file) && !(arguments[3] & MAP_FIXED))
		arguments[0] = layout_place_code(task->process, arguments[1], page_size());
	s64 start = task_call(task, SYS_mmap, arguments);

	if (is_first && !is_error(start)) {
		file->mapped = true;
		layout_add_module(task->process, (u64)start, arguments[1]);
		sanitizer_note_library(task, file->fd, (u64)start);
	}
	return start;
}

bool loader_has_placed(struct task *task, u64 fd)
{
	const struct loader_file *file = loader_file(task, fd, true);

	return file && file->mapped;
}

/* Live, --follower-exec implies any_builds, so only a replay gets here without it. */
bool loader_ignores_libraries(const struct task *task)
{
	return task->process->image->is_other_build && !images.setup.plan->any_builds;
}

/* Different builds may need different libraries to start, and map each in different pieces. */
static bool needs_agreement(const struct task *task, const struct loader_file *file)
{
	if (loader_ignores_libraries(task))
		return false;
	if (task->process->image->started)
		return !(images.setup.plan->any_builds && file->agreed);
	return !file->is_shim && !images.setup.plan->any_builds;
}

static bool map_file(struct task *task, struct event *event)
{
	const struct call *call = &task->call;
	struct loader_file *file = loader_file(task, argument(call, 4), true);
	u64 protection = argument(call, 2), flags = argument(call, 3);

	if (flags == (MAP_PRIVATE | MAP_ANONYMOUS) && !protection && (s32)argument(call, 4) == -1) {
		tracee_return(&task->tracee, loader_map(task));
		return true;
	}
	if (!file || flags & (MAP_SHARED | MAP_ANONYMOUS))
		return false;
	if (protection & PROT_EXEC && needs_agreement(task, file)) {
		file->agreed = true;
		*event = (struct event){ ROW_library,
					 protection & (PROT_READ | PROT_WRITE | PROT_EXEC) };
	} else if (is_first_mapping(file, flags)) {
		tracee_return(&task->tracee, loader_map(task));
	}
	return true;
}

bool loader_carry(struct task *task, struct event *event)
{
	struct loader_file *file = loader_file(task, argument(&task->call, 0), true);

	switch (task->call.decoded.row) {
	case ROW_openat:
	case ROW_newfstatat:
	case ROW_faccessat2:
	case ROW_readlinkat:
		return look_up(task, event);
	case ROW_mmap:
		return map_file(task, event);
	case ROW_close:
		if (file)
			file->open = false;
		return file;
	case ROW_read:
	case ROW_pread64:
	case ROW_fstat:
		return file;
	default:
		image_trap_counter(task);
		return false;
	}
}
