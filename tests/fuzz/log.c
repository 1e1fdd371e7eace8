/* The log reader. The input is a log, and each event in it is printed in every way there is. */
#include "base/cleanup.h"
#include "base/error.h"
#include "cli/log/page.h"
#include "cli/log/reader.h"
#include "cli/log/views.h"
#include "tests/fuzz/fuzz.h"

/* Lines that are no events are the rule here. */
void __wrap_complain(const char *format, ...)
{
	(void)format;
}

static void print_event(json_t *event, void *context)
{
	(void)context;
	list_event(event);
	list_grouped(event);
	event_print_json(event);
	export_redacted(event);
	show_alarm(event);
}

int LLVMFuzzerTestOneInput(const u8 *bytes, size_t size)
{
	AUTO_CLOSE int log = file_of(bytes, size);
	AUTO_FREE char *path = text_format("/proc/self/fd/%d", log);
	AUTO_FREE char *shown = NULL;
	size_t shown_size;
	FILE *terminal = stdout;

	setenv("NO_COLOR", "1", 1);
	page_begin();
	stdout = must(open_memstream(&shown, &shown_size));
	events_read(path, print_event, NULL);
	fclose(stdout);
	stdout = terminal;
	REQUIRE(is_inert(shown, shown_size));
	return 0;
}
