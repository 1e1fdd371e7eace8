/* The carrier that is an RDMA connection: a byte stream, cut into sends and paced by credits. */
#include "connector/link/rdma.h"

#include <errno.h>
#include <string.h>

#include "base/slab.h"
#include "connector/link/deadline.h"

#define HEADER_SIZE sizeof(struct message_header)
/* One completion frees this many slots for sending. */
#define SIGNAL_EVERY 8
/* How long after a message the answer is polled for, to spare it an interrupt and a wake-up. */
#define BUSY_US 50
/* Unlike a socket, a queue pair drops what it has not sent when it is closed. */
#define DRAIN_MS 100
/* Sends are numbered from here, and receives by their slots. */
#define FIRST_SEND ((u64)MESSAGE_SLOTS)

struct arrival {
	u32 slot, start, end;
};

struct rdma {
	struct carrier carrier;
	struct endpoint *endpoint;
	u64 posted, completed;
	u32 credits;
	u32 owed; /* Slots that have been offered again, unknown to the peer. */
	struct arrival unread[WINDOW];
	u64 arrived, read;
	u64 busy_until;
	bool finishing, finished, peer_finished;
	int fault; /* An errno, once the connection is of no more use. */
};

static struct slab_type rdma_slabs = SLAB_TYPE(struct rdma);

static void note_fault(struct rdma *rdma, int fault)
{
	rdma->fault = rdma->fault ?: fault;
}

static bool has_slot(const struct rdma *rdma)
{
	return !rdma->fault && !rdma->finished && rdma->posted - rdma->completed < MESSAGE_SLOTS;
}

static bool can_send(const struct rdma *rdma)
{
	return has_slot(rdma) && rdma->credits;
}

static void post(struct rdma *rdma, const u8 *bytes, size_t size, bool last)
{
	struct endpoint *endpoint = rdma->endpoint;
	u8 *slot = endpoint->slots[MESSAGE_SLOTS + rdma->posted % MESSAGE_SLOTS];
	struct ibv_sge message = { (uintptr_t)slot, (u32)(HEADER_SIZE + size),
				   endpoint->memory->lkey };
	struct ibv_send_wr *refused, request = { .wr_id = FIRST_SEND + ++rdma->posted,
						 .sg_list = &message,
						 .num_sge = 1,
						 .opcode = IBV_WR_SEND };

	memcpy(slot, &(struct message_header){ (u8)rdma->owed, last }, HEADER_SIZE);
	if (size)
		memcpy(slot + HEADER_SIZE, bytes, size);
	if (last || rdma->posted % SIGNAL_EVERY == 0)
		request.send_flags |= IBV_SEND_SIGNALED;
	if (message.length <= endpoint->inline_size)
		request.send_flags |= IBV_SEND_INLINE;
	if (ibv_post_send(endpoint->id->qp, &request, &refused))
		note_fault(rdma, EIO);
	rdma->owed = 0;
	rdma->finished = last;
	rdma->busy_until = now_us() + BUSY_US;
}

static void offer_again(struct rdma *rdma, u32 slot)
{
	if (!endpoint_post_receive(rdma->endpoint, slot))
		note_fault(rdma, EIO);
}

/* The header is outside TLS, so anyone on the path may have written it. */
static void take_message(struct rdma *rdma, u32 slot, u32 size)
{
	struct message_header header;
	bool has_bytes = size > HEADER_SIZE;

	memcpy(&header, rdma->endpoint->slots[slot], HEADER_SIZE);
	if (size < HEADER_SIZE || rdma->peer_finished || header.credits > WINDOW - rdma->credits ||
	    (has_bytes && rdma->arrived - rdma->read + rdma->owed == WINDOW)) {
		rdma->fault = EPROTO;
		return;
	}
	rdma->credits += header.credits;
	rdma->peer_finished = header.last;
	rdma->busy_until = now_us() + BUSY_US;
	if (has_bytes)
		rdma->unread[rdma->arrived++ % WINDOW] =
			(struct arrival){ slot, HEADER_SIZE, size };
	else
		offer_again(rdma, slot);
}

/* Messages that had arrived still count when a send has failed, or a request has been refused. */
static void take_completions(struct rdma *rdma)
{
	struct ibv_wc all[2 * MESSAGE_SLOTS];
	int count = ibv_poll_cq(rdma->endpoint->completions, COUNT_OF(all), all);

	if (count < 0)
		note_fault(rdma, EIO);
	for (int i = 0; i < count && rdma->fault != EPROTO; i++) {
		if (all[i].status != IBV_WC_SUCCESS)
			note_fault(rdma, all[i].status == IBV_WC_WR_FLUSH_ERR ? ECONNRESET : EIO);
		else if (all[i].wr_id >= FIRST_SEND)
			rdma->completed = all[i].wr_id - FIRST_SEND;
		else
			take_message(rdma, (u32)all[i].wr_id, all[i].byte_len);
	}
}

static void send_signs(struct rdma *rdma)
{
	if (has_slot(rdma) && (rdma->finishing || rdma->owed >= WINDOW / 2))
		post(rdma, NULL, 0, rdma->finishing);
}

static void advance(struct rdma *rdma)
{
	take_completions(rdma);
	send_signs(rdma);
}

static ssize_t rdma_send(struct carrier *carrier, const void *bytes, size_t size)
{
	struct rdma *rdma = (struct rdma *)carrier;
	size_t sent = 0;

	take_completions(rdma);
	while (sent < size && can_send(rdma)) {
		size_t part = smaller(size - sent, MESSAGE_SIZE_MAX - HEADER_SIZE);

		rdma->credits--;
		post(rdma, (const u8 *)bytes + sent, part, false);
		sent += part;
	}
	errno = rdma->fault || rdma->finishing ? EPIPE : EAGAIN;
	return sent ? (ssize_t)sent : -1;
}

static size_t read_arrival(struct rdma *rdma, u8 *bytes, size_t most)
{
	struct arrival *arrival = &rdma->unread[rdma->read % WINDOW];
	u32 size = (u32)smaller(most, arrival->end - arrival->start);

	memcpy(bytes, rdma->endpoint->slots[arrival->slot] + arrival->start, size);
	arrival->start += size;
	if (arrival->start == arrival->end) {
		offer_again(rdma, arrival->slot);
		rdma->read++;
		rdma->owed++;
	}
	return size;
}

static ssize_t rdma_receive(struct carrier *carrier, void *bytes, size_t size)
{
	struct rdma *rdma = (struct rdma *)carrier;
	size_t received = 0;

	take_completions(rdma);
	while (received < size && rdma->read < rdma->arrived)
		received += read_arrival(rdma, (u8 *)bytes + received, size - received);
	send_signs(rdma);
	errno = rdma->fault ?: EAGAIN;
	return received || rdma->peer_finished ? (ssize_t)received : -1;
}

/* Whatever completes after this makes the descriptor readable. */
static void ask_for_notice(struct rdma *rdma)
{
	bool connected = endpoint_clear_events(rdma->endpoint);

	if (ibv_req_notify_cq(rdma->endpoint->completions, 0))
		note_fault(rdma, EIO);
	/* What came before the end still counts. */
	advance(rdma);
	if (!connected)
		note_fault(rdma, ECONNRESET);
}

static bool is_ready(const struct rdma *rdma, bool reading, bool writing)
{
	return (reading && (rdma->read < rdma->arrived || rdma->peer_finished || rdma->fault)) ||
	       (writing && (can_send(rdma) || rdma->fault));
}

static bool rdma_may_sleep(struct carrier *carrier, bool reading, bool writing)
{
	struct rdma *rdma = (struct rdma *)carrier;

	advance(rdma);
	if (is_ready(rdma, reading, writing) || now_us() < rdma->busy_until)
		return false;
	ask_for_notice(rdma);
	return !is_ready(rdma, reading, writing);
}

static void rdma_finish(struct carrier *carrier)
{
	struct rdma *rdma = (struct rdma *)carrier;

	rdma->finishing = true;
	advance(rdma);
}

static bool is_drained(const struct rdma *rdma)
{
	return rdma->fault || (rdma->finished && rdma->completed == rdma->posted);
}

static void rdma_release(struct carrier *carrier)
{
	struct rdma *rdma = (struct rdma *)carrier;
	struct pollfd watched = { .fd = carrier->fd, .events = POLLIN };
	u64 deadline = now_ms() + DRAIN_MS;

	rdma->finishing = true;
	do
		ask_for_notice(rdma);
	while (!is_drained(rdma) && poll_until(&watched, 1, deadline));
	endpoint_close(rdma->endpoint);
	slab_free(&rdma_slabs, rdma);
}

struct carrier *carrier_rdma(struct endpoint *endpoint)
{
	static const struct carrier_kind kind = { .transport = "rdma",
						  .send = rdma_send,
						  .receive = rdma_receive,
						  .finish = rdma_finish,
						  .release = rdma_release,
						  .may_sleep = rdma_may_sleep };
	struct rdma *rdma = slab_new(&rdma_slabs);

	*rdma = (struct rdma){ .carrier = { &kind, endpoint->fd },
			       .endpoint = endpoint,
			       .credits = WINDOW };
	return &rdma->carrier;
}
