/*
 * The files in /proc that list mappings. In "smaps" each mapping's heading is followed by figures
 * that programs add up and report, so every variant gets the leader's figures under its own
 * headings.
 */
#include <ctype.h>

#include "base/cleanup.h"
#include "monitor/calls/proc.h"

struct listed {
	const char *heading, *figures, *end;
	/* By these two, a mapping is taken to be the same as one in another variant. */
	char kind[24]; /* Its rights, and its name if that is like "[stack]". */
	u64 size;      /* 0 if it has such a name. */
	struct listed *partner;
};

struct listing {
	struct listed *mappings;
	size_t count;
};

static const char *next_line(const char *line)
{
	const char *end = strchrnul(line, '\n');

	return *end ? end + 1 : end;
}

/* Returns what follows the range, or NULL if the line is no heading. Figures have capitals. */
static const char *parse_heading(const char *line, u64 *size)
{
	char *rest;

	if (!isxdigit((u8)line[0]) || isupper((u8)line[0]))
		return NULL;
	u64 start = strtoull(line, &rest, 16);

	*size = *rest == '-' ? strtoull(rest + 1, &rest, 16) - start : 0;
	return rest;
}

static void put_between(FILE *out, const char *start, const char *end)
{
	fwrite(start, 1, (size_t)(end - start), out);
}

/* The range keeps its width, so that the columns stay in place. */
static void blank_ranges(FILE *out, const char *text, bool keep_sizes)
{
	for (const char *line = text; *line; line = next_line(line)) {
		u64 size;
		const char *rest = parse_heading(line, &size);

		if (rest) {
			int digits = (int)(rest - line) / 2;

			fprintf(out, "%0*x-%0*lx", digits, 0, digits, keep_sizes ? size : 0);
		}
		put_between(out, rest ?: line, next_line(line));
	}
}

/* Each mapping seems to start at zero. */
void maps_blank(FILE *out, char *text)
{
	blank_ranges(out, text, true);
}

/* For a range from the first mapping to the last, whose size would give both away. */
void maps_blank_whole(FILE *out, char *text)
{
	blank_ranges(out, text, false);
}

void maps_fill(FILE *out, char *blanked, const struct task *subject)
{
	AUTO_FREE char *own = proc_read_own(subject, "maps");

	fputs(*own ? own : blanked, out);
}

static struct listed parse_mapping(const char *line, const char *rest, u64 size)
{
	struct listed mapping = { .heading = line, .figures = next_line(line) };
	size_t length = (size_t)(mapping.figures - rest);
	const char *name = memchr(rest, '[', length);

	snprintf(mapping.kind, sizeof(mapping.kind), "%.*s%.*s", (int)smaller(length, 5), rest,
		 name ? (int)(mapping.figures - name) : 0, name ?: "");
	mapping.size = name ? 0 : size;
	return mapping;
}

static struct listing parse_listing(const char *text)
{
	struct listing listing = { 0 };

	for (const char *line = text; *line; line = next_line(line)) {
		u64 size;
		const char *rest = parse_heading(line, &size);

		if (rest && !(listing.count & (listing.count + 1)))
			listing.mappings = must(reallocarray(
				listing.mappings, 2 * listing.count + 1, sizeof(struct listed)));
		if (rest)
			listing.mappings[listing.count++] = parse_mapping(line, rest, size);
		if (listing.count)
			listing.mappings[listing.count - 1].end = next_line(line);
	}
	return listing;
}

static int compare_kinds(const struct listed *a, const struct listed *b)
{
	return strcmp(a->kind, b->kind) ?: (a->size > b->size) - (a->size < b->size);
}

static int compare_for_pairing(const void *left, const void *right)
{
	const struct listed *a = *(struct listed *const *)left, *b = *(struct listed *const *)right;

	return compare_kinds(a, b) ?: (a > b) - (a < b);
}

static struct listed **sorted(const struct listing *listing)
{
	struct listed **order = must(calloc(listing->count + 1, sizeof(struct listed *)));

	for (size_t i = 0; i < listing->count; i++)
		order[i] = &listing->mappings[i];
	qsort(order, listing->count, sizeof(struct listed *), compare_for_pairing);
	return order;
}

/* Mappings of the same kind and size are paired in the order of their addresses. */
static void pair_up(const struct listing *own, const struct listing *leaders)
{
	AUTO_FREE struct listed **first = sorted(own);
	AUTO_FREE struct listed **second = sorted(leaders);

	for (struct listed **a = first, **b = second; *a && *b;) {
		int order = compare_kinds(*a, *b);

		if (!order) {
			(*a)->partner = *b;
			(*b)->partner = *a;
		}
		a += order <= 0;
		b += order >= 0;
	}
}

static void put_zeroed_figures(FILE *out, const struct listed *model)
{
	for (const char *at = model->figures; at < model->end; at++)
		fputc(isdigit((u8)*at) ? '0' : *at, out);
}

/* Each of the leader's figures appears once and all others are zero, so every sum is the leader's.
 */
void smaps_fill(FILE *out, char *blanked, const struct task *subject)
{
	AUTO_FREE char *maps = proc_read_own(subject, "maps");
	struct listing own = parse_listing(maps), leaders = parse_listing(blanked);

	pair_up(&own, &leaders);
	for (size_t i = 0; leaders.count && i < own.count; i++) {
		const struct listed *mapping = &own.mappings[i];

		put_between(out, mapping->heading, mapping->figures);
		if (mapping->partner)
			put_between(out, mapping->partner->figures, mapping->partner->end);
		else
			put_zeroed_figures(out, &leaders.mappings[0]);
	}
	for (size_t i = 0; i < leaders.count; i++)
		if (!leaders.mappings[i].partner)
			put_between(out, leaders.mappings[i].heading, leaders.mappings[i].end);
	free(own.mappings);
	free(leaders.mappings);
}
