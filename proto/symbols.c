#include "proto/symbols.h"

#include <arpa/inet.h>
#include <inttypes.h>
#include <stdarg.h>
#include <string.h>
#include <sys/un.h>

#define SIGNAL_COUNT 64
#define FIRST_REAL_TIME_SIGNAL 32

/* Written out, because the host's headers may be those of another ISA. Wider masks come first. */
static const struct {
	u32 bits;
	const char *name;
} open_flags[] = {
	{ 0100, "O_CREAT" },	    { 0200, "O_EXCL" },		{ 0400, "O_NOCTTY" },
	{ 01000, "O_TRUNC" },	    { 02000, "O_APPEND" },	{ 04000, "O_NONBLOCK" },
	{ 04010000, "O_SYNC" },	    { 010000, "O_DSYNC" },	{ 020000, "O_ASYNC" },
	{ 040000, "O_DIRECT" },	    { 0100000, "O_LARGEFILE" }, { 020200000, "O_TMPFILE" },
	{ 0200000, "O_DIRECTORY" }, { 0400000, "O_NOFOLLOW" },	{ 01000000, "O_NOATIME" },
	{ 02000000, "O_CLOEXEC" },  { 010000000, "O_PATH" },
};

void emit(FILE *out, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	(void)vfprintf(out, format, arguments);
	va_end(arguments);
}

void emit_signal(FILE *out, s64 number)
{
	bool named = number > 0 && number < FIRST_REAL_TIME_SIGNAL;

	if (named)
		emit(out, "SIG%s", sigabbrev_np((int)number));
	else
		emit(out, "%" PRId64, number);
}

/* A set that is mostly full shows what it lacks. */
void emit_signal_set(FILE *out, u64 set)
{
	const char *separator = "";

	if (__builtin_popcountll(set) > SIGNAL_COUNT / 2) {
		emit(out, "~");
		set = ~set;
	}
	emit(out, "[");
	for (; set; set &= set - 1, separator = " ") {
		emit(out, "%s", separator);
		emit_signal(out, __builtin_ctzll(set) + 1);
	}
	emit(out, "]");
}

void emit_open_flags(FILE *out, u64 flags)
{
	static const char *const modes[] = { "O_RDONLY", "O_WRONLY", "O_RDWR", "O_ACCMODE" };

	emit(out, "%s", modes[flags & 3]);
	flags &= ~3UL;
	for (size_t i = 0; i < COUNT_OF(open_flags); i++) {
		if ((flags & open_flags[i].bits) == open_flags[i].bits) {
			emit(out, "|%s", open_flags[i].name);
			flags &= ~(u64)open_flags[i].bits;
		}
	}
	if (flags)
		emit(out, "|%#" PRIx64, flags);
}

void emit_text(FILE *out, const u8 *bytes, size_t size, size_t most, bool redact)
{
	if (redact) {
		emit(out, "<%zu bytes>", size);
		return;
	}
	emit(out, "\"");
	for (size_t i = 0; i < smaller(size, most); i++)
		emit(out, "%s%c", bytes[i] == '"' || bytes[i] == '\\' ? "\\" : "", bytes[i]);
	emit(out, "\"");
	if (size > most)
		emit(out, "... (%zu bytes)", size);
}

static void emit_host(FILE *out, int family, const void *host, u16 port, bool redact)
{
	char text[INET6_ADDRSTRLEN] = "<address>";

	if (!redact)
		inet_ntop(family, host, text, sizeof(text));
	emit(out, family == AF_INET ? "AF_INET, %s:%u" : "AF_INET6, [%s]:%u", text, ntohs(port));
}

void emit_socket_address(FILE *out, const u8 *bytes, size_t size, bool redact)
{
	union {
		sa_family_t family;
		struct sockaddr_in v4;
		struct sockaddr_in6 v6;
	} name = { 0 };
	const size_t head = sizeof(name.family), most = sizeof(struct sockaddr_un);

	if (size < head) {
		emit_text(out, bytes, size, most, redact);
		return;
	}
	memcpy(&name, bytes, smaller(size, sizeof(name)));
	emit(out, "{");
	if (name.family == AF_INET && size >= offsetof(struct sockaddr_in, sin_zero)) {
		emit_host(out, AF_INET, &name.v4.sin_addr, name.v4.sin_port, redact);
	} else if (name.family == AF_INET6 &&
		   size >= offsetof(struct sockaddr_in6, sin6_scope_id)) {
		emit_host(out, AF_INET6, &name.v6.sin6_addr, name.v6.sin6_port, redact);
	} else {
		if (name.family == AF_UNIX)
			emit(out, "AF_UNIX, ");
		else
			emit(out, "family %u, ", name.family);
		emit_text(out, bytes + head, size - head, most, redact);
	}
	emit(out, "}");
}
