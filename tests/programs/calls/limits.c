/* Calls whose arguments are larger than dmvx compares or replicates. */
#include <sched.h>

#include "tests/programs/calls/residue.h"

#define BATCH 1100

CASE(option_of_17_megabytes)
{
	int fd = OK(socket(AF_INET, SOCK_STREAM, 0)), *value = map(MEBIBYTES(17), MAP_PRIVATE, -1);

	*value = 1;
	for (int round = 0; round < ROUNDS; round++) {
		OK(setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, value, MEBIBYTES(17)));
	}
}

/* Natively the kernel takes the first few bytes, and succeeds. */
CASE(too_large_to_compare, .monitored_only = true)
{
	cpu_set_t *mask = map(MEBIBYTES(17), MAP_PRIVATE, -1);

	OK(sched_getaffinity(0, sizeof(*mask), mask));
	FAILS(syscall(SYS_sched_setaffinity, 0, MEBIBYTES(17), mask), EFAULT);
}

CASE(too_many_vectors)
{
	struct channel pair = make_socket_pair(SOCK_DGRAM);
	struct mmsghdr batch[2] = { { .msg_hdr.msg_iovlen = 1025 } };

	for (int round = 0; round < ROUNDS; round++) {
		FAILS(sendmsg(pair.out, &batch[0].msg_hdr, 0), EMSGSIZE);
		FAILS(sendmmsg(pair.out, batch, 2, 0), EMSGSIZE);
		FAILS(recvmmsg(pair.in, batch, 2, MSG_DONTWAIT, NULL), EMSGSIZE);
	}
}

CASE(bad_control_data)
{
	struct channel pair = make_socket_pair(SOCK_DGRAM);
	struct msghdr message = { .msg_control = map(MEBIBYTES(2), MAP_PRIVATE, -1) };

	for (int round = 0; round < ROUNDS; round++) {
		message.msg_controllen = 64;
		FAILS(sendmsg(pair.out, &message, 0), EINVAL);
		message.msg_controllen = SIZE_MAX;
		FAILS(sendmsg(pair.out, &message, 0), ENOBUFS);
	}
}

/* The kernel sets no limit on a batch that is received. */
CASE(receive_in_a_long_batch)
{
	struct channel pair = make_socket_pair(SOCK_STREAM);
	static struct mmsghdr batch[BATCH];
	static struct iovec parts[BATCH];
	static char bytes[BATCH];
	const char *pattern = make_pattern(BATCH);

	CHECK(write(pair.out, pattern, BATCH) == BATCH);
	for (size_t i = 0; i < BATCH; i++) {
		parts[i] = (struct iovec){ &bytes[i], 1 };
		batch[i].msg_hdr = (struct msghdr){ .msg_iov = &parts[i], .msg_iovlen = 1 };
	}
	for (int done = 0; done < BATCH;)
		done += OK(recvmmsg(pair.in, batch + done, (unsigned)(BATCH - done), 0, NULL));
	CHECK(!memcmp(bytes, pattern, BATCH));
}
