#include "report/segments.h"

#include <elf.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/error.h"

/* An ELF header can count no more, and one is needed for the notes. */
#define SEGMENTS_MAX (PN_XNUM - 2)

/* A shorter run of untouched pages is not worth another segment. */
#define GAP_MIN (256 * KIB)

#define PAGES_AT_ONCE 4096
#define PAGE_PRESENT_OR_SWAPPED (3ULL << 62)

/* One entry of /proc/PID/smaps. */
struct area {
	u64 start, end, offset, inode;
	char rights[5];
	char *path;
	u64 own_kib; /* Pages that are in no file. */
};

struct survey {
	const struct core_subject *subject;
	int pagemap;
	FILE *segments, *files, *paths;
	size_t count;
};

static void add_segment(struct survey *survey, const struct area *area, u64 start, u64 size,
			u64 stored)
{
	u32 flags =
		PF_R | (area->rights[1] == 'w' ? PF_W : 0) | (area->rights[2] == 'x' ? PF_X : 0);
	struct core_segment segment = { start, size, stored, flags };

	if (size && survey->count < SEGMENTS_MAX)
		survey->count += fwrite(&segment, sizeof(segment), 1, survey->segments);
}

/* A thread's stack takes 8 MiB of addresses, and allocators reserve far more than they touch. */
static void add_touched_pages(struct survey *survey, const struct area *area)
{
	u64 page = (u64)getpagesize(), start = area->start, touched_end = start;
	AUTO_FREE u64 *entries = must(calloc(PAGES_AT_ONCE, sizeof(u64)));

	for (u64 at = area->start; at < area->end && area->own_kib; at += page) {
		u64 index = (at - area->start) / page % PAGES_AT_ONCE;

		if (!index && pread(survey->pagemap, entries, PAGES_AT_ONCE * sizeof(u64),
				    (off_t)(at / page * sizeof(u64))) <= 0)
			break;
		if (!(entries[index] & PAGE_PRESENT_OR_SWAPPED))
			continue;
		if (at - touched_end >= GAP_MIN) {
			add_segment(survey, area, start, at - start, touched_end - start);
			start = at;
		}
		touched_end = at + page;
	}
	add_segment(survey, area, start, area->end - start, touched_end - start);
}

static bool is_on_disk(const struct area *area)
{
	return area->path[0] == '/' && !strstr(area->path, " (deleted)");
}

static void add_area(struct survey *survey, const struct area *area, const char *flags)
{
	const struct core_subject *subject = survey->subject;
	u64 size = area->end - area->start, page = (u64)getpagesize();

	if (area->start < subject->omitted_end && area->end > subject->omitted_start)
		return;
	if (is_on_disk(area)) {
		fwrite(&(struct core_file){ area->start, area->end, area->offset / page },
		       sizeof(struct core_file), 1, survey->files);
		fwrite(area->path, strlen(area->path) + 1, 1, survey->paths);
	}
	/* The program has asked for MADV_DONTDUMP, or this is a device's memory. */
	if (area->rights[0] != 'r' || strstr(flags, " dd") || strstr(flags, " io"))
		return;
	if (!area->inode && area->rights[2] != 'x')
		add_touched_pages(survey, area);
	else if (!is_on_disk(area) || area->own_kib)
		add_segment(survey, area, area->start, size, size);
	else if (!area->offset) /* It may hold the build id, by which gdb checks the file. */
		add_segment(survey, area, area->start, page, page);
}

static void survey_areas(struct survey *survey, FILE *smaps)
{
	struct area area = { .path = must(strdup("")) }, next = { 0 };
	AUTO_FREE char *line = NULL;
	size_t room = 0;
	u64 kib;

	while (getline(&line, &room, smaps) > 0) {
		int path = 0;

		line[strcspn(line, "\n")] = '\0';
		if (sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %*s %" SCNu64 " %n",
			   &next.start, &next.end, next.rights, &next.offset, &next.inode,
			   &path) == 5) {
			free(area.path);
			area = next;
			area.path = must(strdup(line + path));
		} else if (sscanf(line, "Anonymous: %" SCNu64, &kib) == 1 ||
			   sscanf(line, "Swap: %" SCNu64, &kib) == 1 ||
			   sscanf(line, "Private_Hugetlb: %" SCNu64, &kib) == 1) {
			area.own_kib += kib;
		} else if (!strncmp(line, "VmFlags:", strlen("VmFlags:"))) {
			add_area(survey, &area, line); /* It is an entry's last line. */
		}
	}
	free(area.path);
}

struct core_memory core_memory_read(const struct core_subject *subject)
{
	AUTO_FREE char *smaps_path = text_format("/proc/%d/smaps", subject->threads->tid);
	AUTO_FREE char *pagemap_path = text_format("/proc/%d/pagemap", subject->threads->tid);
	AUTO_FCLOSE FILE *smaps = fopen(smaps_path, "re");
	AUTO_CLOSE int pagemap = open(pagemap_path, O_RDONLY | O_CLOEXEC);
	struct core_memory memory = { 0 };
	char *segments = NULL;
	size_t size;
	struct survey survey = {
		.subject = subject,
		.pagemap = pagemap,
		.segments = must(open_memstream(&segments, &size)),
		.files = must(open_memstream(&memory.files, &memory.files_size)),
		.paths = must(open_memstream(&memory.paths, &memory.paths_size)),
	};

	if (smaps)
		survey_areas(&survey, smaps);
	fclose(survey.segments);
	fclose(survey.files);
	fclose(survey.paths);
	memory.segments = (struct core_segment *)segments;
	memory.segment_count = survey.count;
	return memory;
}

void core_memory_free(struct core_memory *memory)
{
	free(memory->segments);
	free(memory->files);
	free(memory->paths);
}
