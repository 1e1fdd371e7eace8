#include "cli/metrics/protocol.h"

#include <string.h>
#include <sys/socket.h>

#include "base/cleanup.h"
#include "base/error.h"

bool metrics_answer(int fd, metrics_printer *print)
{
	AUTO_FREE char *text = NULL;
	size_t size;

	if (recv(fd, &(char){ 0 }, 1, 0) <= 0)
		return false;
	FILE *out = must(open_memstream(&text, &size));

	print(out);
	/* If the answer is lost, the web server fails that scrape when its patience ends. */
	if (!fclose(out))
		send(fd, text, size, MSG_DONTWAIT | MSG_NOSIGNAL);
	return true;
}

bool metrics_ends_with(const char *name, const char *end)
{
	return strlen(name) >= strlen(end) && !strcmp(name + strlen(name) - strlen(end), end);
}

void metrics_heading(FILE *out, const char *name, const char *help)
{
	fprintf(out, "# HELP " METRICS_PREFIX "%s %s\n", name, help);
	fprintf(out, "# TYPE " METRICS_PREFIX "%s %s\n", name,
		metrics_ends_with(name, "_total") ? "counter" : "gauge");
}

void metrics_write_one(FILE *out, const char *name, u64 value, const char *help)
{
	metrics_heading(out, name, help);
	fprintf(out, METRICS_PREFIX "%s %lu\n", name, value);
}
