/* The framing of gdb's remote protocol: "$", the text, "#" and a checksum. */
#include <errno.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/cleanup.h"
#include "replay/gdb/internal.h"

#define CTRL_C 3
#define ESCAPE_BIT 0x20

static int listener = -1, gdb = -1;
static bool acknowledges = true;
static char reply[PACKET_MAX];
static struct writer out = { (u8 *)reply, .room = sizeof(reply) };

void packets_listen(const char *path)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };

	snprintf(address.sun_path, sizeof(address.sun_path), "%s", path);
	listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	if (bind(listener, (struct sockaddr *)&address, sizeof(address)) || listen(listener, 1))
		_exit(1);
}

void packets_accept(void)
{
	AUTO_CLOSE int only_once = take_fd(&listener);

	gdb = accept4(only_once, NULL, NULL, SOCK_CLOEXEC);
}

static char next_byte(void)
{
	char byte;

	if (TEMP_FAILURE_RETRY(read(gdb, &byte, 1)) != 1)
		_exit(0);
	return byte;
}

/* The socket is reliable, so checksums are passed over. */
char *packet_receive(void)
{
	static char text[PACKET_MAX];
	size_t size = 0;

	while (next_byte() != '$')
		;
	for (char byte; (byte = next_byte()) != '#';)
		if (size < sizeof(text) - 1)
			text[size++] = byte;
	text[size] = '\0';
	next_byte();
	next_byte();
	if (acknowledges)
		dprintf(gdb, "+");
	return text;
}

void packet_add(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	AUTO_FREE char *text = text_from(format, arguments);

	va_end(arguments);
	put_bytes(&out, text, strlen(text));
}

void packet_add_hex(const void *bytes, size_t size)
{
	static const char digits[] = "0123456789abcdef";

	for (const u8 *byte = bytes; size--; byte++)
		put_bytes(&out, (char[]){ digits[*byte >> 4], digits[*byte & 15] }, 2);
}

void packet_add_binary(const void *bytes, size_t size)
{
	for (const u8 *byte = bytes; size--; byte++) {
		if (*byte && strchr("#$*}", *byte))
			put_bytes(&out, (u8[]){ '}', *byte ^ ESCAPE_BIT }, 2);
		else
			put_byte(&out, *byte);
	}
}

void packet_send(void)
{
	char end[sizeof("#00")];
	struct iovec parts[] = { { "$", 1 }, { reply, out.size }, { end, sizeof(end) - 1 } };
	u8 sum = 0;

	for (size_t i = 0; i < out.size; i++)
		sum += (u8)reply[i];
	snprintf(end, sizeof(end), "#%02x", sum);
	if (sendmsg(gdb, &(struct msghdr){ .msg_iov = parts, .msg_iovlen = COUNT_OF(parts) },
		    MSG_NOSIGNAL) < 0)
		_exit(0);
	out.size = 0;
}

void packets_stop_acknowledging(void)
{
	acknowledges = false;
}

bool packets_interrupted(void)
{
	char byte;
	ssize_t size;

	while ((size = recv(gdb, &byte, 1, MSG_DONTWAIT)) == 1)
		if (byte == CTRL_C)
			return true;
	if (!size)
		_exit(0);
	return false;
}
