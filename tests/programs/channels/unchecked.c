/* Output that the policy exempts from comparison, and output near it that must stay checked. */
#include <sys/uio.h>
#include <sys/un.h>

#include "tests/programs/network.h"

#define LOGS .options = "--set files.logs=unchecked"
#define LISTED .options = "--set files.unchecked=@/data"

/* Its length differs between the variants too. */
static const char *own_text(void)
{
	static char text[64];

	snprintf(text, sizeof(text), "%*jx\n", 16 + (int)(variant_number() % 8), (uintmax_t)text);
	return text;
}

static void print_often(int fd)
{
	for (int i = 0; i < 5; i++)
		put(fd, own_text());
}

static struct sockaddr_un address_of(const char *path)
{
	struct sockaddr_un address = { AF_UNIX, "" };

	snprintf(address.sun_path, sizeof(address.sun_path), "%s", path);
	return address;
}

static int bound(int fd, const char *path)
{
	struct sockaddr_un address = address_of(path);

	OK(bind(fd, (void *)&address, sizeof(address)));
	return fd;
}

static int unix_socket(int type)
{
	return OK(socket(AF_UNIX, type, 0));
}

static int connected(int fd, const char *path)
{
	struct sockaddr_un address = address_of(path);

	OK(connect(fd, (void *)&address, sizeof(address)));
	return fd;
}

static int listener(const char *path)
{
	int fd = bound(unix_socket(SOCK_STREAM), path);

	OK(listen(fd, 4));
	return fd;
}

static void send_to(int fd, const char *path, const char *text)
{
	struct sockaddr_un address = address_of(path);

	CHECK(sendto(fd, text, strlen(text), 0, (void *)&address, sizeof(address)) ==
	      (ssize_t)strlen(text));
}

/* The runner expects a case that diverges to leave no other file than "data". */
static int open_other(int type)
{
	int fd = bound(unix_socket(type), "other");

	if (type == SOCK_STREAM)
		OK(listen(fd, 4));
	return fd;
}

CASE(unchecked_lengths, LISTED)
{
	int fd = make_file("data", "");
	struct iovec parts[] = { { "at ", 3 }, { (void *)own_text(), strlen(own_text()) } };

	print_often(fd);
	CHECK(writev(fd, parts, 2) == (ssize_t)(3 + parts[1].iov_len));
	take_effect();
}

CASE(unchecked_offset_is_compared, LISTED, .kind = "argument")
{
	OK(pwrite(make_file("data", ""), "x", 1, (off_t)variant_number()));
	take_effect();
}

CASE(log_file, LOGS)
{
	print_often(OK(open("data", O_WRONLY | O_CREAT | O_APPEND, 0644)));
	take_effect();
}

CASE(log_must_append, LOGS, .kind = "argument")
{
	print_often(OK(open("data", O_WRONLY | O_CREAT, 0644)));
	take_effect();
}

CASE(log_must_be_write_only, LOGS, .kind = "argument")
{
	print_often(OK(open("data", O_RDWR | O_CREAT | O_APPEND, 0644)));
	take_effect();
}

CASE(log_is_not_descriptor_two, LOGS, .kind = "argument")
{
	struct endpoint server = listen_on_loopback();
	int client = make_connection(&server).out, errors = OK(dup(STDERR_FILENO));

	OK(fcntl(client, F_SETFL, O_APPEND));
	/* In a child, since the report goes to the first process's standard error. */
	if (!OK(fork())) {
		OK(dup2(client, STDERR_FILENO));
		print_often(STDERR_FILENO);
		exit(0);
	}
	OK(wait(NULL));
	OK(close(errors));
	take_effect();
}

CASE(unchecked_stream_peer, LISTED)
{
	listener("data");
	print_often(connected(unix_socket(SOCK_STREAM), "data"));
	take_effect();
}

CASE(unchecked_datagrams, LISTED)
{
	int fd = unix_socket(SOCK_DGRAM);

	bound(unix_socket(SOCK_DGRAM), "data");
	for (int i = 0; i < 4; i++)
		send_to(fd, "data", own_text());
	print_often(connected(fd, "data"));
	take_effect();
}

CASE(unchecked_datagram_elsewhere, LISTED, .kind = "argument")
{
	int fd = unix_socket(SOCK_DGRAM);

	bound(unix_socket(SOCK_DGRAM), "data");
	open_other(SOCK_DGRAM);
	OK(rename("other", "pending"));
	connected(fd, "data");
	for (int i = 0; i < 4; i++)
		send_to(fd, "data", own_text());
	send_to(fd, "pending", own_text());
	take_effect();
}

/* As haproxy does, it binds to a temporary name. */
CASE(unchecked_listener, LISTED)
{
	int server = listener("data.new");

	OK(rename("data.new", "data"));
	for (int i = 0; i < 3; i++) {
		connected(unix_socket(SOCK_STREAM), "data");
		print_often(OK(accept(server, NULL, NULL)));
	}
	take_effect();
}

CASE(unchecked_tree_has_no_sockets, .options = "--set files.unchecked=@", .kind = "argument")
{
	int server = listener("data");

	connected(unix_socket(SOCK_STREAM), "data");
	print_often(OK(accept(server, NULL, NULL)));
	take_effect();
}

CASE(unchecked_name_of_client, LISTED, .kind = "argument")
{
	int server = open_other(SOCK_STREAM);

	connected(bound(unix_socket(SOCK_STREAM), "data"), "other");
	OK(unlink("other"));
	print_often(OK(accept(server, NULL, NULL)));
	take_effect();
}
