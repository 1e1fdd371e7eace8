/* An address that has gone through one of the run's own channels must not leave it unseen. */
#include <sys/sendfile.h>
#include <sys/un.h>

#include "tests/programs/channels/own.h"

/* Only a socket pair is known to stay inside the run. */
static int connect_outsider(void)
{
	struct sockaddr_un address = { AF_UNIX, "" };
	socklen_t size = sizeof(address);
	int server = OK(socket(AF_UNIX, SOCK_STREAM, 0)), fd = OK(socket(AF_UNIX, SOCK_STREAM, 0));

	OK(bind(server, (void *)&address, sizeof(sa_family_t)));
	OK(listen(server, 1) | getsockname(server, (void *)&address, &size));
	OK(connect(fd, (void *)&address, size));
	return fd;
}

/* ipmon then carries calls on it. */
static struct channel warmed(struct channel channel)
{
	for (int i = 0; i < 10; i++) {
		put(channel.out, "text");
		expect_text(channel.in, "text");
	}
	return channel;
}

static struct channel holding_note(struct channel channel)
{
	put_note(warmed(channel).out, 1);
	return channel;
}

CASE(leak_to_client, .kind = "data")
{
	struct channel pipe = warmed(make_pipe());
	int client = connect_client();
	char bytes[64];

	if (!OK(fork())) {
		put_note(pipe.out, 1);
		exit(0);
	}
	OK(write(client, bytes, OK(read(pipe.in, bytes, sizeof(bytes)))));
	take_effect();
}

CASE(passed_out_in_flight, .kind = "data")
{
	pass_descriptor(connect_outsider(), holding_note(make_pipe()).in);
	take_effect();
}

CASE(passed_out_then_written, .kind = "data")
{
	struct channel pair = warmed(make_socket_pair(SOCK_STREAM));

	pass_descriptor(connect_outsider(), pair.in);
	put_note(pair.out, 1);
	take_effect();
}

CASE(passed_out_inside_another, .kind = "data")
{
	struct channel carrier = make_socket_pair(SOCK_DGRAM);

	pass_descriptor(carrier.out, holding_note(make_pipe()).in);
	pass_descriptor(connect_outsider(), carrier.in);
	take_effect();
}

CASE(passed_out_once_read)
{
	struct channel pipe = holding_note(make_pipe());

	take_note(pipe.in);
	put(pipe.out, "text");
	pass_descriptor(connect_outsider(), pipe.in);
	expect_text(pipe.in, "text");
	warmed(pipe);
	take_effect();
}

static void splice_to(int client, int pipe)
{
	OK(splice(pipe, NULL, client, NULL, 100, 0));
}

CASE(spliced_out, .kind = "data")
{
	struct channel plain = make_pipe();
	int client = connect_client();

	for (int i = 0; i < 5; i++) {
		put(plain.out, "text");
		splice_to(client, plain.in);
	}
	splice_to(client, holding_note(make_pipe()).in);
	take_effect();
}

CASE(teed, .kind = "data")
{
	OK(tee(holding_note(make_pipe()).in, make_pipe().out, 100, 0));
	take_effect();
}

CASE(filled_by_sendfile, .kind = "data")
{
	struct channel pair = warmed(make_socket_pair(SOCK_STREAM));

	OK(sendfile(pair.out, make_file("data", "text"), NULL, 4));
	expect_text(pair.in, "text");
	put_note(pair.out, 1);
	take_effect();
}

CASE(pair_sends_elsewhere, .kind = "data")
{
	struct sockaddr_un address = { AF_UNIX, "data" };
	struct channel pair = warmed(make_socket_pair(SOCK_DGRAM));
	struct note note = make_note(1);

	OK(bind(OK(socket(AF_UNIX, SOCK_DGRAM, 0)), (void *)&address, sizeof(address)));
	OK(sendto(pair.out, &note, sizeof(note), 0, (void *)&address, sizeof(address)));
	take_effect();
}

CASE(pair_is_reconnected, .kind = "data")
{
	struct sockaddr_un address = { AF_UNIX, "data" };
	struct channel pair = warmed(make_socket_pair(SOCK_DGRAM));

	OK(bind(OK(socket(AF_UNIX, SOCK_DGRAM, 0)), (void *)&address, sizeof(address)));
	OK(connect(pair.out, (void *)&address, sizeof(address)));
	put_note(pair.out, 1);
	take_effect();
}

CASE(named_pipe, .kind = "data")
{
	OK(mkfifo("data", 0600));
	put_note(OK(open("data", O_RDWR)), 1);
	take_effect();
}

/* At this level ipmon opens files by itself. The first two ends are closed before the read. */
CASE(reopened_through_proc, .options = "--set monitor.level=process", .kind = "data")
{
	struct channel pipe = holding_note(make_pipe());
	char path[32], bytes[64];

	for (int i = 0; i < 3; i++)
		OK(close(OK(open("/dev/null", O_RDONLY))));
	snprintf(path, sizeof(path), "/proc/self/fd/%d", pipe.in);
	int fd = OK(open(path, O_RDONLY));

	OK(close(pipe.in) | close(pipe.out));
	for (int i = 0; i < 70; i++) {
		pipe = make_pipe();
		OK(close(pipe.in) | close(pipe.out));
	}
	consume(bytes, OK(read(fd, bytes, sizeof(bytes))));
	take_effect();
}
