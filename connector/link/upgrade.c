#include "connector/link/upgrade.h"

#include <string.h>

#include "connector/link/deadline.h"
#include "connector/link/frame.h"
#include "connector/link/rdma.h"
#include "connector/link/traffic.h"

/* Where TCP will do, a fabric that drops everything delays the start by no more than this. */
#define DIAL_MS 5000
#define REASON_SIZE_MAX 512

/* One link's way through the exchange. */
struct attempt {
	struct link *link;
	struct upgrade *upgrade;
	struct endpoint *endpoint; /* For as long as RDMA may still come of it. */
	struct invitation invitation;
};

/* These few bytes always fit a socket that is new. */
static void tell(struct link *link, enum frame_type type, u32 subject, const void *body,
		 size_t size)
{
	frame_put(link_outbox(link), type, subject, body, size);
	link_push(link);
}

static bool give_up(struct attempt *attempt, bool lost)
{
	attempt->upgrade->outcome = lost ? UPGRADE_LOST : UPGRADE_DECLINED;
	endpoint_close(attempt->endpoint);
	attempt->endpoint = NULL;
	return false;
}

static bool lose(struct attempt *attempt, const char *reason)
{
	fail(&attempt->upgrade->why, "%s", reason);
	return give_up(attempt, true);
}

static void decline(struct attempt *attempt, const char *host, const char *reason)
{
	fail(&attempt->upgrade->why, "is not reached over RDMA, as %s %s", host, reason);
	give_up(attempt, link_wanted(attempt->link) == TRANSPORT_RDMA);
}

/* A follower answers its RDMA port meanwhile. The frame lasts until the link is read again. */
static bool hear(struct attempt *attempt, struct frame *frame, u64 deadline)
{
	struct endpoint *endpoint = attempt->endpoint;
	struct queue *inbox = link_inbox(attempt->link);
	struct pollfd watched[2] = { { .fd = link_descriptor(attempt->link), .events = POLLIN },
				     { .fd = endpoint ? endpoint->fd : -1, .events = POLLIN } };
	u64 count = 0;

	do {
		const char *ending = link_pull(attempt->link, &count);
		bool whole = frame_peek(inbox, frame);

		if (frame->size > REASON_SIZE_MAX)
			return lose(attempt, MALFORMED);
		if (whole) {
			frame_consume(inbox, frame);
			return true;
		}
		if (ending)
			return lose(attempt, ending);
		if (endpoint && endpoint->listener)
			endpoint_answer(endpoint, &attempt->invitation);
	} while (poll_until(watched, endpoint && endpoint->listener ? 2 : 1, deadline));
	return lose(attempt, "did not say in time whether it has RDMA; try --transport tcp");
}

static struct sockaddr_storage socket_address(const struct link *link, bool own)
{
	struct sockaddr_storage address = { 0 };
	socklen_t size = sizeof(address);

	(own ? getsockname : getpeername)(link_descriptor(link), (struct sockaddr *)&address,
					  &size);
	return address;
}

static void switch_over(struct attempt *attempt)
{
	link_switch(attempt->link, carrier_rdma(attempt->endpoint));
	attempt->upgrade->outcome = UPGRADE_DONE;
}

static void offer(struct attempt *attempt, u32 timeout_ms)
{
	if (link_expects_offer(attempt->link))
		tell(attempt->link, FRAME_RDMA_OFFER, timeout_ms, NULL, 0);
	else if (link_wanted(attempt->link) != TRANSPORT_TCP)
		decline(attempt, "its dmvxd", "is too old; install the same dmvx on both hosts");
}

static bool is_in_exchange(const struct attempt *attempt)
{
	return link_expects_offer(attempt->link) && attempt->upgrade->outcome != UPGRADE_LOST;
}

static void open_own(struct attempt *attempt, u32 timeout_ms)
{
	struct error error;

	if (!is_in_exchange(attempt))
		return;
	attempt->endpoint = endpoint_open(socket_address(attempt->link, true), timeout_ms, &error);
	if (!attempt->endpoint)
		decline(attempt, "this host", error.text);
}

static void hear_answer(struct attempt *attempt, u64 deadline)
{
	struct invitation *invitation = &attempt->invitation;
	struct frame frame;
	struct error error;

	if (!is_in_exchange(attempt) || !hear(attempt, &frame, deadline) || !attempt->endpoint)
		return;
	if (frame.type == FRAME_RDMA_DECLINE) {
		fail(&error, "%.*s", (int)frame.size, frame.body);
		decline(attempt, "its host", error.text);
	} else if (frame.type == FRAME_RDMA_INVITE && frame.size == sizeof(invitation->cookie)) {
		invitation->port = (u16)frame.subject;
		memcpy(invitation->cookie, frame.body, frame.size);
	} else {
		lose(attempt, MALFORMED);
	}
}

static void dial(struct attempt *attempt, u64 deadline)
{
	struct error error;

	if (attempt->endpoint &&
	    !endpoint_dial(attempt->endpoint, socket_address(attempt->link, false),
			   &attempt->invitation, deadline, &error))
		decline(attempt, "this host", error.text);
}

static void conclude(struct attempt *attempt)
{
	if (!is_in_exchange(attempt))
		return;
	tell(attempt->link, FRAME_CARRIER, attempt->endpoint != NULL, NULL, 0);
	if (attempt->endpoint)
		switch_over(attempt);
}

static bool is_demanded(struct link *const links[], unsigned count)
{
	for (unsigned i = 0; i < count; i++)
		if (link_wanted(links[i]) == TRANSPORT_RDMA)
			return true;
	return false;
}

/*
 * In rounds, so that the hosts get ready side by side, and no follower starts to time a busy
 * leader. The offers go before any device is opened, since only they tell how long to wait.
 */
void upgrade_lead(struct link *const links[], unsigned count, u32 timeout_ms,
		  struct upgrade upgrades[])
{
	struct attempt attempts[UPGRADES_MAX];
	u64 deadline = now_ms() + timeout_ms / 2;

	for (unsigned i = 0; i < count; i++) {
		upgrades[i].outcome = UPGRADE_NOT_TRIED;
		attempts[i] = (struct attempt){ .link = links[i], .upgrade = &upgrades[i] };
		offer(&attempts[i], timeout_ms);
	}
	for (unsigned i = 0; i < count; i++)
		open_own(&attempts[i], timeout_ms);
	for (unsigned i = 0; i < count; i++)
		hear_answer(&attempts[i], deadline);
	if (!is_demanded(links, count))
		deadline = smaller(deadline, now_ms() + DIAL_MS);
	for (unsigned i = 0; i < count; i++)
		dial(&attempts[i], now_ms() + (u64)ms_until(deadline) / (count - i));
	for (unsigned i = 0; i < count; i++)
		conclude(&attempts[i]);
}

static void answer_offer(struct attempt *attempt, u32 timeout_ms)
{
	struct invitation *invitation = &attempt->invitation;
	struct error error;

	attempt->endpoint = endpoint_open(socket_address(attempt->link, true), timeout_ms, &error);
	if (attempt->endpoint && endpoint_invite(attempt->endpoint, invitation, &error)) {
		tell(attempt->link, FRAME_RDMA_INVITE, invitation->port, invitation->cookie,
		     sizeof(invitation->cookie));
		return;
	}
	tell(attempt->link, FRAME_RDMA_DECLINE, 0, error.text,
	     strnlen(error.text, REASON_SIZE_MAX));
	give_up(attempt, false);
}

void upgrade_follow(struct link *link, u32 timeout_ms, struct upgrade *upgrade)
{
	struct attempt attempt = { .link = link, .upgrade = upgrade };
	struct frame frame;

	upgrade->outcome = UPGRADE_NOT_TRIED;
	if (!link_expects_offer(link) || !hear(&attempt, &frame, now_ms() + timeout_ms))
		return;
	if (frame.type != FRAME_RDMA_OFFER) {
		lose(&attempt, MALFORMED);
		return;
	}
	answer_offer(&attempt, frame.subject);
	if (!hear(&attempt, &frame, now_ms() + frame.subject))
		return;
	if (frame.type == FRAME_CARRIER && !frame.subject)
		decline(&attempt, "the leader", "chose TCP");
	else if (frame.type == FRAME_CARRIER && attempt.endpoint && attempt.endpoint->id)
		switch_over(&attempt);
	else
		lose(&attempt, MALFORMED);
}
