/* The parts of a file that a follower's copy needs for a new mapping. Each is a start and an end.
 */
#include <errno.h>
#include <fcntl.h>

#include "base/cleanup.h"
#include "monitor/mapped/internal.h"

/* Past this many, the rest of a file counts as data. */
#define HOLES_MAX 256

static void add(u64 *bounds, size_t *count, u64 start, u64 end)
{
	if (start >= end)
		return;
	bounds[(*count)++] = start;
	bounds[(*count)++] = end;
}

static void add_sparse(Dmvx__Parts *parts, int fd, u64 start, u64 end)
{
	u64 at = start;

	while (at < end && parts->n_holes < 2UL * HOLES_MAX) {
		off_t found = lseek(fd, (off_t)at, SEEK_DATA);

		if (found < 0 && errno != ENXIO)
			break;
		u64 data = smaller((u64)found, end);
		u64 hole = smaller((u64)lseek(fd, (off_t)data, SEEK_HOLE), end);

		add(parts->holes, &parts->n_holes, at, data);
		add(parts->data, &parts->n_data, data, hole);
		/* Only a file that changes meanwhile has data that no hole comes before. */
		bool changes = hole == data || (data == at && at != start);

		at = hole;
		if (changes)
			break;
	}
	add(parts->data, &parts->n_data, at, end);
}

Dmvx__Parts *parts_choose(struct task *task, const struct mapped_file *file, int fd,
			  struct range range)
{
	Dmvx__Parts *parts = task_new_message(task, &dmvx__parts__descriptor);
	size_t own_count = file && file->doubt != DOUBT_CHANGED ? file->exposed_count : 0;
	AUTO_CLOSE int seekable = file ? open_anew(fd) : -1;
	u64 at = range.start;

	parts->data = task_keep(task, calloc(2 * (HOLES_MAX + 3 * (own_count + 1)), sizeof(u64)));
	parts->holes = task_keep(task, calloc(2UL * HOLES_MAX, sizeof(u64)));
	for (size_t i = 0; i < own_count; i++) {
		add_sparse(parts, seekable, at, smaller(file->exposed[i].start, range.end));
		at = larger(at, file->exposed[i].end);
	}
	add_sparse(parts, seekable, at, range.end);
	return parts;
}

static u64 total_size(const u64 *bounds, size_t count, struct range within)
{
	u64 size = 0, at = within.start;

	if (count % 2)
		return UINT64_MAX;
	for (size_t i = 0; i < count; at = bounds[i++]) {
		if (bounds[i] < at || bounds[i] > within.end)
			return UINT64_MAX;
		size += i % 2 ? bounds[i] - at : 0;
	}
	return size;
}

u64 parts_size(const Dmvx__Parts *parts, struct range within)
{
	return total_size(parts->holes, parts->n_holes, within) > MAPPED_SIZE_MAX
		       ? UINT64_MAX
		       : total_size(parts->data, parts->n_data, within);
}

u8 *parts_read(struct task *task, const Dmvx__Parts *parts, struct file_reader source)
{
	u8 *bytes = task_keep(task, malloc(parts_size(parts, EVERYTHING) ?: 1)), *to = bytes;

	for (size_t i = 0; i < parts->n_data; i += 2) {
		for (u64 at = parts->data[i], end = parts->data[i + 1]; at < end;) {
			ssize_t got = pread(source.fd, to, end - at, (off_t)(at + source.shift));

			if (got <= 0)
				return NULL;
			at += (u64)got;
			to += got;
		}
	}
	return bytes;
}

bool parts_write(const Dmvx__Parts *parts, int copy, const u8 *bytes)
{
	for (size_t i = 0; i < parts->n_data; i += 2) {
		u64 size = parts->data[i + 1] - parts->data[i];

		if (!file_write_range(copy, parts->data[i], bytes, size))
			return false;
		bytes += size;
	}
	return true;
}

bool parts_clear_holes(const Dmvx__Parts *parts, int copy)
{
	for (size_t i = 0; i < parts->n_holes; i += 2)
		if (fallocate(copy, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
			      (off_t)parts->holes[i],
			      (off_t)(parts->holes[i + 1] - parts->holes[i])))
			return false;
	return true;
}
