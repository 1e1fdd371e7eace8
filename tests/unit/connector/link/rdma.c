/* The RDMA carrier on a mock adapter, for what real ones do and Soft-RoCE does not. */
#include <errno.h>
#include <string.h>

#include "tests/unit/unit.h"

#include "connector/link/rdma.h"

#define WORDS "last words"

static struct ibv_wc completions[8];
static int completed;
static u8 slots[2 * MESSAGE_SLOTS][MESSAGE_SIZE_MAX];
static struct carrier *carrier;

static int poll_completions(struct ibv_cq *queue, int most, struct ibv_wc *all)
{
	int count = completed;

	(void)queue;
	assert_true(count <= most);
	memcpy(all, completions, (size_t)count * sizeof(*all));
	completed = 0;
	return count;
}

/* Once the peer has gone, Chelsio's library refuses requests that others would flush. */
static int refuse_send(struct ibv_qp *pair, struct ibv_send_wr *request,
		       struct ibv_send_wr **refused)
{
	(void)pair;
	*refused = request;
	return EINVAL;
}

static int refuse_receive(struct ibv_qp *pair, struct ibv_recv_wr *request,
			  struct ibv_recv_wr **refused)
{
	(void)pair;
	*refused = request;
	return EINVAL;
}

static int start_with_peer_gone(void **state)
{
	static struct ibv_context device = { .ops = { .poll_cq = poll_completions,
						      .post_send = refuse_send,
						      .post_recv = refuse_receive } };
	static struct ibv_cq queue = { .context = &device };
	static struct ibv_qp pair = { .context = &device };
	static struct rdma_cm_id id = { .qp = &pair };
	static struct ibv_mr memory;
	static struct endpoint endpoint = {
		.id = &id, .completions = &queue, .memory = &memory, .slots = slots
	};

	(void)state;
	completed = 0;
	carrier = carrier_rdma(&endpoint);
	return 0;
}

static void arrive(u32 slot, u8 credits, const char *text)
{
	size_t header = sizeof(struct message_header), size = strlen(text);

	memcpy(slots[slot], &(struct message_header){ .credits = credits }, header);
	memcpy(slots[slot] + header, text, size + 1);
	completions[completed++] =
		(struct ibv_wc){ .wr_id = slot, .byte_len = (u32)(header + size) };
}

static void expect_words_then_end(void)
{
	char bytes[32] = { 0 };

	assert_int_equal(carrier->kind->receive(carrier, bytes, sizeof(bytes)), strlen(WORDS));
	assert_string_equal(bytes, WORDS);
	assert_int_equal(carrier->kind->receive(carrier, bytes, sizeof(bytes)), -1);
	assert_int_not_equal(errno, EAGAIN);
}

static void a_refused_receive_loses_no_bytes(void **state)
{
	(void)state;
	arrive(0, 0, "");
	arrive(1, 0, WORDS);
	expect_words_then_end();
}

static void a_refused_send_loses_no_bytes(void **state)
{
	(void)state;
	carrier->kind->send(carrier, "x", 1);
	arrive(0, 0, WORDS);
	expect_words_then_end();
}

/* Completions are in order only among sends, and among receives. */
static void a_failed_send_loses_no_bytes(void **state)
{
	(void)state;
	completions[completed++] =
		(struct ibv_wc){ .wr_id = MESSAGE_SLOTS + 1, .status = IBV_WC_WR_FLUSH_ERR };
	arrive(0, 0, WORDS);
	expect_words_then_end();
}

static void nothing_counts_after_a_malformed_message(void **state)
{
	(void)state;
	arrive(0, 0, "");
	arrive(1, 0, WORDS);
	arrive(2, 1, "credit that was never spent");
	arrive(3, 0, "more");
	expect_words_then_end();
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup(a_refused_receive_loses_no_bytes, start_with_peer_gone),
		cmocka_unit_test_setup(a_refused_send_loses_no_bytes, start_with_peer_gone),
		cmocka_unit_test_setup(a_failed_send_loses_no_bytes, start_with_peer_gone),
		cmocka_unit_test_setup(nothing_counts_after_a_malformed_message,
				       start_with_peer_gone),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
