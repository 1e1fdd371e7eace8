/* The hex and text view of inputs, and of two outputs, one above the other where they differ. */
#include <inttypes.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/error.h"
#include "cli/log/page.h"
#include "cli/log/reader.h"
#include "cli/log/views.h"

#define ROW_SIZE 16UL
#define BYTES_BEFORE (4 * ROW_SIZE)
#define BYTES_SHOWN (16 * ROW_SIZE)
#define INPUT_SHOWN (32 * ROW_SIZE)
#define NO_BYTE (-1)

/* The part of an output that the log holds. */
struct excerpt {
	const char *hex;
	u64 start, end;
	u64 size; /* Of the whole output. */
};

static struct excerpt excerpt_in(const json_t *data)
{
	const char *hex = json_string_value(json_object_get(data, "hex"));
	u64 start = field_count(data, "offset");

	if (!hex)
		return (struct excerpt){ .size = UINT64_MAX };
	return (struct excerpt){ hex, start, start + strspn(hex, "0123456789abcdef") / 2,
				 field_count(data, "size") };
}

static struct excerpt excerpt_of(const json_t *event, size_t side)
{
	const json_t *variant = json_array_get(json_object_get(event, "variants"), side);

	return excerpt_in(json_object_get(variant, "data"));
}

static int byte_at(const struct excerpt *excerpt, u64 offset)
{
	if (!excerpt->hex || offset < excerpt->start || offset >= excerpt->end)
		return NO_BYTE;
	const char *digits = excerpt->hex + 2 * (offset - excerpt->start);

	return (int)strtol((char[]){ digits[0], digits[1], '\0' }, NULL, 16);
}

/* A byte that the log merely lacks is no difference, but one past the output's end is. */
static bool differs_at(const struct excerpt sides[PAGE_SIDES], u64 offset)
{
	int first = byte_at(&sides[0], offset), second = byte_at(&sides[1], offset);

	return first != second && (first != NO_BYTE || offset >= sides[0].size) &&
	       (second != NO_BYTE || offset >= sides[1].size);
}

struct line {
	int bytes[PAGE_SIDES][ROW_SIZE];
	bool differs[ROW_SIZE];
	bool has[PAGE_SIDES];
	size_t marked; /* How many bytes there are up to the last that differs. */
};

static struct line line_at(const struct excerpt sides[PAGE_SIDES], u64 offset)
{
	struct line line = { 0 };

	for (size_t i = 0; i < ROW_SIZE; i++) {
		for (size_t side = 0; side < PAGE_SIDES; side++) {
			line.bytes[side][i] = byte_at(&sides[side], offset + i);
			line.has[side] |= line.bytes[side][i] != NO_BYTE;
		}
		line.differs[i] = differs_at(sides, offset + i);
		if (line.differs[i])
			line.marked = i + 1;
	}
	return line;
}

static const char *gap_before(size_t i)
{
	return i == ROW_SIZE / 2 ? "  " : " ";
}

static char glyph(int byte)
{
	return (char)(byte == NO_BYTE ? ' ' : byte >= ' ' && byte <= '~' ? byte : '.');
}

static void print_side(const char *label, const char *who, const struct line *line, size_t side)
{
	const int *bytes = line->bytes[side];

	page_print(line->marked ? INK_ALARM : INK_FAINT, "%c %-*s", line->marked ? '>' : ' ',
		   PAGE_LABEL_WIDTH, label);
	printf("%-9s", who);
	for (size_t i = 0; i < ROW_SIZE; i++) {
		fputs(gap_before(i), stdout);
		if (bytes[i] == NO_BYTE)
			fputs("  ", stdout);
		else
			page_print(line->differs[i] ? INK_ALARM : INK_PLAIN, "%02x", bytes[i]);
	}
	fputs("  |", stdout);
	for (size_t i = 0; i < ROW_SIZE; i++)
		page_print(line->differs[i] ? INK_ALARM : INK_PLAIN, "%c", glyph(bytes[i]));
	puts("|");
}

static void print_marks(const struct line *line)
{
	printf("  %-*s%-9s", PAGE_LABEL_WIDTH, "", "");
	for (size_t i = 0; i < line->marked; i++)
		page_print(INK_ALARM, "%s%s", gap_before(i), line->differs[i] ? "^^" : "  ");
	putchar('\n');
}

static void print_line(const struct excerpt sides[PAGE_SIDES], u64 offset)
{
	AUTO_FREE char *label = text_format("%" PRIu64, offset);
	struct line line = line_at(sides, offset);

	if (memcmp(line.bytes[0], line.bytes[1], sizeof(line.bytes[0])) == 0) {
		if (line.has[0])
			print_side(label, "both", &line, 0);
		return;
	}
	if (line.has[0])
		print_side(label, "leader", &line, 0);
	if (line.has[1])
		print_side(line.has[0] ? "" : label, "follower", &line, 1);
	if (line.marked)
		print_marks(&line);
}

static void print_heading(const json_t *event)
{
	AUTO_FREE char *located =
		text_format("Output around the first difference, at byte %" PRIu64,
			    field_count(event, "offset"));

	page_heading(json_object_get(event, "offset") ? located : "Output");
}

void show_bytes(const json_t *event)
{
	struct excerpt sides[PAGE_SIDES] = { excerpt_of(event, 0), excerpt_of(event, 1) };
	u64 focus = field_count(event, "offset"), start = UINT64_MAX, end = 0;

	for (size_t side = 0; side < PAGE_SIDES; side++) {
		if (sides[side].start < sides[side].end) {
			start = smaller(start, sides[side].start);
			end = larger(end, sides[side].end);
		}
	}
	u64 first = larger(start, focus - smaller(focus, BYTES_BEFORE)) / ROW_SIZE * ROW_SIZE;

	if (first >= end)
		return;
	print_heading(event);
	for (u64 offset = first; offset < smaller(end, first + BYTES_SHOWN); offset += ROW_SIZE)
		print_line(sides, offset);
	if (first > start || end > first + BYTES_SHOWN)
		page_paragraph("", "The log holds more of the output: add --json to get it.",
			       INK_FAINT);
}

/* A request is easier to read, and to search for, in one piece than sixteen bytes at a time. */
static void print_text(const struct excerpt *input, u64 end)
{
	char text[4 * INPUT_SHOWN + 1] = "", *at = text;

	for (u64 offset = input->start; offset < end; offset++) {
		int byte = byte_at(input, offset);

		if (byte == '\r' || byte == '\n')
			at = stpcpy(at, byte == '\r' ? "\\r" : "\\n");
		else
			at += sprintf(at, glyph(byte) == byte ? "%c" : "\\x%02x", byte);
	}
	page_paragraph("text", text, INK_PLAIN);
}

static void show_input(const json_t *input, size_t age, bool with_bytes)
{
	struct excerpt bytes = excerpt_in(input), twice[PAGE_SIDES] = { bytes, bytes };
	u64 end = smaller(bytes.end, bytes.start + (with_bytes ? INPUT_SHOWN : 4 * ROW_SIZE));
	AUTO_FREE char *label = text_format("-%zu", age);
	AUTO_FREE char *client = field_text(input, "client");
	AUTO_FREE char *origin =
		text_format("%" PRIu64 " bytes from %s", field_count(input, "size"),
			    *client ? client : "a client without a known address");

	page_paragraph(label, origin, INK_STRONG);
	print_text(&bytes, end);
	for (u64 offset = bytes.start; with_bytes && offset < end; offset += ROW_SIZE) {
		AUTO_FREE char *place = text_format("%" PRIu64, offset);
		struct line line = line_at(twice, offset);

		print_side(place, "", &line, 0);
	}
	if (with_bytes && end < bytes.end)
		page_paragraph("", "The log holds more of this input: add --json to get it.",
			       INK_FAINT);
}

/* Other clients' inputs get one line each. */
void show_inputs(const json_t *event)
{
	const json_t *inputs = json_object_get(event, "inputs");
	json_t *culprit = json_object_get(event, "client");
	size_t count = json_array_size(inputs);

	if (count)
		page_heading("Last inputs");
	for (size_t i = 0; i < count; i++) {
		const json_t *input = json_array_get(inputs, i);

		show_input(input, count - i,
			   !culprit || json_equal(culprit, json_object_get(input, "client")));
	}
}
