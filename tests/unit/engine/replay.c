/* Calls of random shapes, encoded in one variant and replayed into another at other addresses. */
#include <poll.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "tests/unit/engine/variant.h"

#define SEEDS 300
#define MUTATIONS 40
#define BUFFER_MAX 200
#define NAME_MAX_SIZE 40
#define PARTS_MAX 4
#define FD 3

static struct variant leader, follower;
static u8 record[ARENA_SIZE];

/* Seeds what the kernel gives. Each step below makes arguments, and in the leader also results. */
static unsigned kernel;

static void begin(struct variant *variant, s64 number, const u64 registers[CALL_ARGS])
{
	static struct slot slot;
	static const struct plan plan;
	static const struct seat seat = { .plan = &plan, .slot = &slot };

	call_begin(&variant->call, &seat, number, registers);
	assert_true(entry_encode(&variant->call, variant->entry, ENTRY_ROOM));
}

#define BEGIN(variant, name, ...) begin(variant, SYS_##name, (u64[CALL_ARGS]){ __VA_ARGS__ })

static struct iovec make_buffer(struct variant *variant, size_t most)
{
	size_t size = draw(&variant->shape, most);

	return (struct iovec){ allocate_output(variant, size), size };
}

static struct iovec *make_vectors(struct variant *variant, size_t count)
{
	struct iovec *vectors = allocate(variant, count * sizeof(*vectors));

	for (size_t i = 0; i < count; i++)
		vectors[i] = make_buffer(variant, BUFFER_MAX);
	return vectors;
}

static size_t fill_vectors(const struct iovec *vectors, size_t count)
{
	size_t left = draw(&kernel, count * BUFFER_MAX), done = 0;

	for (size_t i = 0; i < count; i++) {
		size_t part = smaller(left - done, vectors[i].iov_len);

		scramble(&kernel, vectors[i].iov_base, part);
		done += part;
	}
	return done;
}

/* The kernel reports a name's whole length, even if less fits. */
static void fill_name(void *name, socklen_t *size)
{
	socklen_t whole = (socklen_t)draw(&kernel, NAME_MAX_SIZE);

	scramble(&kernel, name, smaller(whole, *size));
	*size = whole;
}

static void make_message(struct variant *variant, struct msghdr *message)
{
	struct iovec name = make_buffer(variant, NAME_MAX_SIZE);
	struct iovec control = make_buffer(variant, BUFFER_MAX);

	message->msg_name = name.iov_base;
	message->msg_namelen = (socklen_t)name.iov_len;
	message->msg_iovlen = draw(&variant->shape, PARTS_MAX);
	message->msg_iov = make_vectors(variant, message->msg_iovlen);
	message->msg_control = control.iov_base;
	message->msg_controllen = control.iov_len;
	message->msg_flags = 0;
	allow_writes(variant, &message->msg_namelen, sizeof(message->msg_namelen));
	allow_writes(variant, &message->msg_controllen, sizeof(message->msg_controllen));
	allow_writes(variant, &message->msg_flags, sizeof(message->msg_flags));
}

static size_t fill_message(struct msghdr *message)
{
	fill_name(message->msg_name, &message->msg_namelen);
	message->msg_controllen = draw(&kernel, message->msg_controllen);
	scramble(&kernel, message->msg_control, message->msg_controllen);
	message->msg_flags = (int)draw(&kernel, MSG_TRUNC);
	return fill_vectors(message->msg_iov, message->msg_iovlen);
}

static size_t try_read(struct variant *variant)
{
	struct iovec buffer = make_buffer(variant, BUFFER_MAX);

	BEGIN(variant, read, FD, (u64)buffer.iov_base, buffer.iov_len);
	return variant == &leader ? fill_vectors(&buffer, 1) : 0;
}

static size_t try_readv(struct variant *variant)
{
	size_t count = draw(&variant->shape, PARTS_MAX);
	struct iovec *vectors = make_vectors(variant, count);

	BEGIN(variant, readv, FD, (u64)vectors, count);
	return variant == &leader ? fill_vectors(vectors, count) : 0;
}

static size_t try_recvfrom(struct variant *variant)
{
	struct iovec buffer = make_buffer(variant, BUFFER_MAX);
	struct iovec name = make_buffer(variant, NAME_MAX_SIZE);
	socklen_t *size = allocate_output(variant, sizeof(*size));

	*size = (socklen_t)name.iov_len;
	BEGIN(variant, recvfrom, FD, (u64)buffer.iov_base, buffer.iov_len, 0, (u64)name.iov_base,
	      (u64)size);
	if (variant != &leader)
		return 0;
	fill_name(name.iov_base, size);
	return fill_vectors(&buffer, 1);
}

static size_t try_recvmsg(struct variant *variant)
{
	struct msghdr *message = allocate(variant, sizeof(*message));

	make_message(variant, message);
	BEGIN(variant, recvmsg, FD, (u64)message);
	return variant == &leader ? fill_message(message) : 0;
}

static size_t try_recvmmsg(struct variant *variant)
{
	size_t count = 1 + draw(&variant->shape, PARTS_MAX - 1);
	struct mmsghdr *messages = allocate(variant, count * sizeof(*messages));

	for (size_t i = 0; i < count; i++) {
		make_message(variant, &messages[i].msg_hdr);
		messages[i].msg_len = 0;
		allow_writes(variant, &messages[i].msg_len, sizeof(messages[i].msg_len));
	}
	BEGIN(variant, recvmmsg, FD, (u64)messages, count);
	count = variant == &leader ? smaller(1 + draw(&kernel, PARTS_MAX), count) : 0;
	for (size_t i = 0; i < count; i++)
		messages[i].msg_len = (unsigned)fill_message(&messages[i].msg_hdr);
	return count;
}

static size_t try_ppoll(struct variant *variant)
{
	size_t count = draw(&variant->shape, PARTS_MAX);
	struct pollfd *fds = allocate_output(variant, count * sizeof(*fds));

	for (size_t i = 0; i < count; i++) {
		fds[i] = (struct pollfd){ .fd = FD + (int)i, .events = POLLIN };
		scramble(&variant->layout, &fds[i].revents, sizeof(fds[i].revents));
	}
	BEGIN(variant, ppoll, (u64)fds, count);
	for (size_t i = 0; i < count && variant == &leader; i++)
		fds[i].revents = (short)(1 + draw(&kernel, POLLHUP));
	return count;
}

static size_t try_epoll_pwait(struct variant *variant)
{
	size_t count = 1 + draw(&variant->shape, BUFFER_MAX);
	struct epoll_event *events = allocate_output(variant, count * sizeof(*events));

	BEGIN(variant, epoll_pwait, FD, (u64)events, count);
	count = variant == &leader ? draw(&kernel, count) : 0;
	for (size_t i = 0; i < count; i++) {
		events[i].events = (u32)rand_r(&kernel);
		events[i].data.u64 = TOKEN_EPOLL(FD, rand_r(&kernel), 0);
	}
	return count;
}

static size_t (*const calls[])(struct variant *) = {
	try_read, try_readv, try_recvfrom, try_recvmsg, try_recvmmsg, try_ppoll, try_epoll_pwait,
};

/* The rounds take the calls in turn. */
#define ROUNDS (SEEDS * COUNT_OF(calls))

static void make_call(struct variant *variant, unsigned round)
{
	variant->shape = round;
	variant->layout = 2 * round + (variant == &leader);
	variant->used = variant->output_count = 0;
	variant->call.result = (s64)calls[round % COUNT_OF(calls)](variant);
}

/* Returns the size of the leader's record. */
static size_t lead(unsigned round)
{
	struct writer out = { .start = record, .room = sizeof(record) };

	kernel = ~round;
	make_call(&leader, round);
	result_put(&leader.call, &out);
	assert_false(out.failed);
	return out.size;
}

static bool follow(unsigned round, s64 result, size_t size)
{
	struct reader in = { .at = record, .left = size };

	make_call(&follower, round);
	follower.call.result = result;
	return result_replay(&follower.call, &in) && !in.left;
}

static void entries_hold_no_address_or_residue(void **state)
{
	(void)state;
	for (unsigned round = 0; round < ROUNDS; round++) {
		make_call(&leader, round);
		make_call(&follower, round);
		assert_int_equal(leader.call.entry.size, follower.call.entry.size);
		assert_memory_equal(leader.entry, follower.entry, leader.call.entry.size);
	}
}

static void outputs_arrive(void **state)
{
	(void)state;
	for (unsigned round = 0; round < ROUNDS; round++) {
		size_t size = lead(round);

		assert_true(follow(round, leader.call.result, size));
		for (size_t i = 0; i < leader.output_count; i++)
			assert_memory_equal(leader.outputs[i].start, follower.outputs[i].start,
					    leader.outputs[i].size);
	}
}

static void records_fit_their_estimate(void **state)
{
	(void)state;
	for (unsigned round = 0; round < ROUNDS; round++) {
		size_t size = lead(round);

		/* A flat buffer's one flag byte is counted with the record's fixed part. */
		assert_in_range(size, 0, leader.call.extra + leader.call.bulk + CALL_ARGS);
	}
}

static void truncated_records_are_refused(void **state)
{
	(void)state;
	for (unsigned round = 0; round < ROUNDS; round++) {
		size_t size = lead(round);

		for (size_t cut = 1; cut <= size; cut += 1 + size / MUTATIONS)
			assert_false(follow(round, leader.call.result, size - cut));
	}
}

/* host_write() fails the test at any write outside the follower's own outputs. */
static void junk_stays_in_bounds(void **state)
{
	unsigned seed = 1, refused = 0;

	(void)state;
	for (unsigned round = 0; round < ROUNDS; round++) {
		size_t size = lead(round);

		for (unsigned i = 0; i < MUTATIONS; i++) {
			s64 results[] = { leader.call.result, (s64)draw(&seed, BUFFER_MAX),
					  INT64_MAX, INT64_MIN + rand_r(&seed) };

			scramble(&seed, record + draw(&seed, size), 1 + draw(&seed, sizeof(u64)));
			refused += !follow(round, results[i % COUNT_OF(results)],
					   draw(&seed, 1) ? size : sizeof(record));
		}
	}
	assert_in_range(refused, 1, ROUNDS * MUTATIONS - 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(entries_hold_no_address_or_residue),
		cmocka_unit_test(outputs_arrive),
		cmocka_unit_test(records_fit_their_estimate),
		cmocka_unit_test(truncated_records_are_refused),
		cmocka_unit_test(junk_stays_in_bounds),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
