/* In lockstep the kernel acts on the bytes that were compared, whatever becomes of the program's.
 */
#include <sys/socket.h>

#include "tests/programs/check.h"

/* Far more than a socket holds, so the call is still in progress when its first byte arrives. */
#define SIZE MEBIBYTES(2)

#define LOCKSTEP(call) .monitored_only = true, .options = "--set calls.lockstep=" call

static struct channel channel;
static struct iovec output;
static struct mmsghdr message = { .msg_hdr = { .msg_iov = &output, .msg_iovlen = 1 } };

static void *overwrite_and_receive(void *unused)
{
	char *received = map(SIZE, MAP_PRIVATE, -1);

	CHECK(recv(channel.in, received, 1, MSG_PEEK) == 1);
	memset(output.iov_base, 0, SIZE);
	CHECK(recv(channel.in, received, SIZE, MSG_WAITALL) == SIZE);
	CHECK(!memcmp(received, make_pattern(SIZE), SIZE));
	return unused;
}

static pthread_t start_receiver(void)
{
	channel = make_socket_pair(SOCK_STREAM);
	output = (struct iovec){ make_pattern(SIZE), SIZE };
	return start_thread(overwrite_and_receive, NULL);
}

CASE(fetched_write, LOCKSTEP("write"))
{
	pthread_t receiver = start_receiver();

	CHECK(write(channel.out, output.iov_base, SIZE) == SIZE);
	join_thread(receiver);
}

CASE(fetched_sendmsg, LOCKSTEP("sendmsg"))
{
	pthread_t receiver = start_receiver();

	CHECK(sendmsg(channel.out, &message.msg_hdr, 0) == SIZE);
	join_thread(receiver);
}

CASE(fetched_sendmmsg, LOCKSTEP("sendmmsg"))
{
	pthread_t receiver = start_receiver();

	CHECK(sendmmsg(channel.out, &message, 1, 0) == 1 && message.msg_len == SIZE);
	join_thread(receiver);
}
