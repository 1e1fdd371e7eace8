/* The RDMA carrier's own guards, between two endpoints at DMVX_TEST_ADDRESS. It needs a device. */
#include <errno.h>
#include <pthread.h>

#include "connector/link/deadline.h"
#include "connector/link/frame.h"
#include "connector/link/rdma.h"
#include "tests/unit/connector/link/pairs.h"

#define PAYLOAD (MESSAGE_SIZE_MAX - sizeof(struct message_header))

static struct endpoint *caller, *callee;
static struct carrier *carrier; /* Over the callee. */
static struct invitation invitation;
static struct error error;
static u8 bytes[MESSAGE_SIZE_MAX * 2 * MESSAGE_SLOTS];

static void *answer(void *unused)
{
	while (!callee->id) {
		poll(&(struct pollfd){ .fd = callee->fd, .events = POLLIN }, 1, -1);
		endpoint_answer(callee, &invitation);
	}
	return unused;
}

static bool dial(const struct invitation *held)
{
	endpoint_close(caller);
	caller = endpoint_open(test_address(), PATIENT_MS, &error);
	assert_non_null(caller);
	return endpoint_dial(caller, test_address(), held, now_ms() + PATIENT_MS, &error);
}

static void connect_after(void (*first)(void))
{
	pthread_t answering;

	callee = endpoint_open(test_address(), PATIENT_MS, &error);
	assert_non_null(callee);
	assert_true(endpoint_invite(callee, &invitation, &error));
	assert_int_equal(pthread_create(&answering, NULL, answer, NULL), 0);
	if (first)
		first();
	assert_true(dial(&invitation));
	pthread_join(answering, NULL);
	carrier = carrier_rdma(callee);
}

static int connect_both(void **state)
{
	(void)state;
	connect_after(NULL);
	return 0;
}

static int close_both(void **state)
{
	(void)state;
	carrier->kind->release(carrier);
	endpoint_close(caller);
	caller = NULL;
	return 0;
}

/* From the caller's first slot for sending. Waits for the outcome. */
static enum ibv_wc_status post(struct ibv_send_wr request, size_t size)
{
	struct ibv_sge from = { (uintptr_t)caller->slots[MESSAGE_SLOTS], size,
				caller->memory->lkey };
	struct ibv_send_wr *refused;
	struct ibv_wc done;

	request.wr_id = MESSAGE_SLOTS;
	request.sg_list = &from;
	request.num_sge = 1;
	request.send_flags = IBV_SEND_SIGNALED;
	assert_int_equal(ibv_post_send(caller->id->qp, &request, &refused), 0);
	while (ibv_poll_cq(caller->completions, 1, &done) != 1 || done.wr_id != MESSAGE_SLOTS)
		usleep(100);
	return done.status;
}

static void send_message(struct message_header header, size_t size)
{
	memcpy(caller->slots[MESSAGE_SLOTS], &header, sizeof(header));
	assert_int_equal(post((struct ibv_send_wr){ .opcode = IBV_WR_SEND }, size), IBV_WC_SUCCESS);
}

/* Waits as the connector does, so that a lost wake-up is a hang. */
static void await(struct carrier *on, bool reading, bool writing)
{
	if (on->kind->may_sleep(on, reading, writing))
		poll(&(struct pollfd){ .fd = on->fd, .events = POLLIN }, 1, -1);
}

/* An errno of 0 is the orderly end. */
static void expect_end(size_t after, int cause)
{
	size_t total = 0;
	ssize_t size;

	while ((size = carrier->kind->receive(carrier, bytes, sizeof(bytes))) > 0 ||
	       (size < 0 && errno == EAGAIN)) {
		total += size > 0 ? size : 0;
		await(carrier, true, false);
	}
	assert_int_equal(size ? errno : 0, cause);
	assert_int_equal(total, after);
}

static void dial_uninvited(void)
{
	struct invitation wrong = invitation;

	wrong.cookie[sizeof(wrong.cookie) - 1] ^= 1;
	assert_false(dial(&wrong));
	assert_non_null(strstr(error.text, "REJECTED"));
}

static void only_the_invited_get_in(void **state)
{
	(void)state;
	connect_after(dial_uninvited);
	assert_null(callee->listener);
}

static void no_memory_is_remotely_writable(void **state)
{
	struct ibv_send_wr write = { .opcode = IBV_WR_RDMA_WRITE };

	(void)state;
	write.wr.rdma.remote_addr = (uintptr_t)callee->slots;
	write.wr.rdma.rkey = callee->memory->rkey ?: callee->memory->lkey;
	caller->slots[MESSAGE_SLOTS][0] = 1;
	assert_int_not_equal(post(write, 1), IBV_WC_SUCCESS);
	assert_int_equal(callee->slots[0][0], 0);
}

static void a_message_without_a_header_is_refused(void **state)
{
	(void)state;
	send_message((struct message_header){ 0 }, 1);
	send_message((struct message_header){ .last = true }, 2);
	expect_end(0, EPROTO);
}

static void credits_that_were_never_spent_are_refused(void **state)
{
	(void)state;
	send_message((struct message_header){ .credits = 1, .last = true }, 2);
	expect_end(0, EPROTO);
}

static void messages_beyond_the_window_are_refused(void **state)
{
	(void)state;
	for (unsigned i = 0; i <= WINDOW; i++)
		send_message((struct message_header){ .last = i == WINDOW }, 3);
	expect_end(WINDOW, EPROTO);
}

static void nothing_follows_the_last_message(void **state)
{
	(void)state;
	send_message((struct message_header){ .last = true }, 3);
	send_message((struct message_header){ .last = true }, 3);
	expect_end(1, 0);
}

static void bytes_come_before_a_disconnection(void **state)
{
	(void)state;
	send_message((struct message_header){ 0 }, 12);
	endpoint_close(caller);
	caller = NULL;
	expect_end(10, ECONNRESET);
}

static size_t send_some(struct carrier *from, size_t most)
{
	ssize_t size = from->kind->send(from, bytes, smaller(most, sizeof(bytes)));

	assert_true(size > 0 || errno == EAGAIN);
	return size > 0 ? size : 0;
}

static void a_full_direction_does_not_hold_up_the_other(void **state)
{
	struct carrier *other = carrier_rdma(caller);
	size_t full = WINDOW * PAYLOAD;

	(void)state;
	caller = NULL;
	for (size_t sent = 0; sent < full;)
		sent += send_some(other, full - sent);
	for (size_t sent = 0, received = 0; received < 4 * full;) {
		ssize_t size = other->kind->receive(other, bytes, 5000);

		received += size > 0 ? size : 0;
		sent += sent < 4 * full ? send_some(carrier, 4 * full - sent) : 0;
	}
	assert_int_equal(send_some(other, 1), 0);
	other->kind->finish(other);
	expect_end(full, 0);
	other->kind->release(other);
}

static void an_idle_carrier_sleeps(void **state)
{
	(void)state;
	send_message((struct message_header){ 0 }, 3);
	while (carrier->kind->receive(carrier, bytes, 1) != 1)
		await(carrier, true, false);
	/* The news that it is connected may be late. */
	while (!carrier->kind->may_sleep(carrier, true, false) ||
	       poll(&(struct pollfd){ .fd = carrier->fd, .events = POLLIN }, 1, 100))
		;
	assert_true(carrier->kind->may_sleep(carrier, true, false));
	assert_false(carrier->kind->may_sleep(carrier, true, true));
}

/* The follower's answer is on the link before the leader asks. */
static struct upgrade lead_against(enum frame_type type, u32 port, size_t size)
{
	struct upgrade upgrade;
	struct link *ends[2];

	keyed_pair(ends, TRANSPORT_AUTO);
	frame_put(link_outbox(ends[1]), type, port, bytes, size);
	link_push(ends[1]);
	upgrade_lead(ends, 1, PATIENT_MS, &upgrade);
	link_free(ends[0]);
	link_free(ends[1]);
	return upgrade;
}

static void a_leader_checks_its_invitation(void **state)
{
	size_t size = sizeof(invitation.cookie);

	(void)state;
	assert_int_equal(lead_against(FRAME_RDMA_INVITE, 1, size + 1).outcome, UPGRADE_LOST);
	assert_int_equal(lead_against(FRAME_ALIVE, 1, size).outcome, UPGRADE_LOST);
	assert_int_equal(lead_against(FRAME_RDMA_INVITE, 1, size).outcome, UPGRADE_DECLINED);
}

#define PAIR_TEST(test) cmocka_unit_test_setup_teardown(test, connect_both, close_both)

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_teardown(only_the_invited_get_in, close_both),
		PAIR_TEST(no_memory_is_remotely_writable),
		PAIR_TEST(a_message_without_a_header_is_refused),
		PAIR_TEST(credits_that_were_never_spent_are_refused),
		PAIR_TEST(messages_beyond_the_window_are_refused),
		PAIR_TEST(nothing_follows_the_last_message),
		PAIR_TEST(bytes_come_before_a_disconnection),
		PAIR_TEST(a_full_direction_does_not_hold_up_the_other),
		PAIR_TEST(an_idle_carrier_sleeps),
		cmocka_unit_test(a_leader_checks_its_invitation),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
