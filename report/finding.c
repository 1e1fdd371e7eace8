#include "report/finding.h"

#include <inttypes.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/error.h"
#include "report/log.h"
#include "report/modules.h"

/* Symbols make the text longer. A peer's is cut here. */
#define SYMBOLISED_MAX (4 * FINDING_MAX)
#define LINES_MAX 256

static bool starts_with(const char *text, const char *prefix)
{
	return !strncmp(text, prefix, strlen(prefix));
}

/*
 * Those are in the runtime's C++ namespaces. Its interceptors, which make the program's calls, are
 * not. ThreadStart is, but it calls the program's code.
 */
bool sanitizer_owns_function(const char *name)
{
	static const char *const spaces[] = { "11__sanitizer", "6__asan", "6__lsan", "7__ubsan" };

	if (!starts_with(name, "_Z") || strstr(name, "ThreadStart"))
		return false;
	name += strspn(name, "_ZNK");
	for (size_t i = 0; i < COUNT_OF(spaces); i++)
		if (starts_with(name, spaces[i]))
			return true;
	return false;
}

static bool is_runtimes_frame(const char *name)
{
	return sanitizer_owns_function(name) || starts_with(name, "__asan_") ||
	       strstr(name, "__ubsan") || strstr(name, "__interceptor_");
}

void finding_trim_backtrace(Dmvx__Side *side)
{
	size_t count = 0;

	/* An interceptor's helpers are static C++ functions, which only their caller gives away. */
	for (size_t i = 0; i + 1 < side->n_backtrace; i++) {
		const char *name = side->backtrace[i]->function ?: "";

		if (is_runtimes_frame(name))
			count = i + 1;
		else if (!starts_with(name, "_ZL"))
			break;
	}
	for (size_t i = 0; i < count; i++)
		dmvx__frame__free_unpacked(side->backtrace[i], NULL);
	side->n_backtrace -= count;
	if (count)
		memmove(side->backtrace, side->backtrace + count,
			side->n_backtrace * sizeof(Dmvx__Frame *));
}

static void print_frame(FILE *out, Dwfl *modules, u64 address)
{
	Dmvx__Frame *frame = modules_describe(modules, address);

	if (frame->function)
		fprintf(out, " in %s", frame->function);
	if (frame->has_line)
		fprintf(out, " %s:%u", frame->file, frame->line);
	else if (frame->module)
		fprintf(out, " (%s+0x%" PRIx64 ")", frame->module, frame->offset);
	dmvx__frame__free_unpacked(frame, NULL);
}

char *finding_symbolise(const char *text, pid_t tid)
{
	AUTO_FREE char *copy = must(strdup(text));
	Dwfl *modules = modules_open(tid);
	char *result = NULL;
	size_t size;
	FILE *out = must(open_memstream(&result, &size));
	u64 address;

	for (char *rest = copy, *line; (line = strsep(&rest, "\n"));) {
		fputs(line, out);
		if (sscanf(line, " #%*u %" SCNx64, &address) == 1)
			print_frame(out, modules, address);
		fputc('\n', out);
	}
	fclose(out);
	dwfl_end(modules);
	return result;
}

json_t *finding_lines(const char *text)
{
	AUTO_FREE char *copy = must(strndup(text, SYMBOLISED_MAX));
	json_t *lines = must(json_array());

	for (char *rest = copy, *line;
	     json_array_size(lines) < LINES_MAX && (line = strsep(&rest, "\n"));)
		if (line[strspn(line, "=")])
			json_array_append_new(lines, log_text(line));
	return lines;
}
