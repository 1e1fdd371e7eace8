#include "monitor/flow/arrears.h"

#include "base/slab.h"
#include "monitor/flow/internal.h"

/* They take 128 MiB. */
#define ITEMS_MAX (2 * MIB)
#define POLL_SECONDS 0.01

/* A grant, perhaps with the lockstep call that the stream had got to. */
struct arrear {
	u32 stream;
	bool owed;
	u64 position;
	u8 proof[PROOF_SIZE];
	TAILQ_ENTRY(arrear) link;
};

/* In the leader's order. Those before "held" have been granted and are owed, all in one stream. */
static struct account {
	void (*settled)(unsigned peer); /* NULL unless it is open. */
	TAILQ_HEAD(, arrear) items;
	struct arrear *held;
	size_t count;
} accounts[FOLLOWERS_MAX];

static struct slab_type item_slabs = SLAB_TYPE(struct arrear);

static void remove_item(struct account *account, struct arrear *item)
{
	TAILQ_REMOVE(&account->items, item, link);
	account->count--;
	slab_free(&item_slabs, item);
}

/* A stream keeps its own order, so it need not wait for its own verdicts. */
static void release(unsigned peer)
{
	struct account *account = &accounts[peer];

	for (struct arrear *item; (item = account->held);) {
		if (TAILQ_FIRST(&account->items)->stream != item->stream)
			break;
		connector_grant(peers_connector(), peer, item->stream, item->position);
		account->held = TAILQ_NEXT(item, link);
		if (!item->owed)
			remove_item(account, item);
	}
}

static void add_item(unsigned peer, const struct group *group, const u8 *proof)
{
	struct account *account = &accounts[peer];
	struct arrear *item = slab_new(&item_slabs);

	*item = (struct arrear){ .stream = group->stream,
				 .owed = proof,
				 .position = group_position(group) };
	if (proof)
		memcpy(item->proof, proof, PROOF_SIZE);
	TAILQ_INSERT_TAIL(&account->items, item, link);
	account->count++;
	account->held = account->held ?: item;
	release(peer);
}

static void note_position(struct group *group)
{
	for (unsigned peer = 0; peer < peers_count(); peer++) {
		u64 position = group_position(group);

		if (!accounts[peer].settled || group->granted[peer] == position)
			continue;
		group->granted[peer] = position;
		add_item(peer, group, NULL);
	}
}

void arrears_open(unsigned peer, void (*settled)(unsigned peer))
{
	if (!accounts[peer].settled)
		TAILQ_INIT(&accounts[peer].items);
	accounts[peer].settled = settled;
}

void arrears_forget(unsigned peer)
{
	struct account *account = &accounts[peer];

	while (account->count)
		remove_item(account, TAILQ_FIRST(&account->items));
	*account = (struct account){ 0 };
}

void arrears_advance(unsigned peer)
{
	struct account *account = &accounts[peer];
	void (*settled)(unsigned peer) = account->settled;

	if (account->count > ITEMS_MAX)
		failure_lose_peer(peer, "missed too many calls in lockstep");
	if (!account->settled || account->count)
		return;
	if (peers_live() & 1U << peer) {
		arrears_forget(peer);
		settled(peer);
		return;
	}
	FOR_EACH_GROUP (group)
		note_position(group);
}

bool arrears_note_call(struct group *group)
{
	unsigned debtors = peers_behind() & ~group->agreement.answered;

	if (!debtors)
		return false;
	FOR_EACH_GROUP (other)
		if (other != group)
			note_position(other);
	for (unsigned peer = 0; peer < peers_count(); peer++) {
		if (debtors & 1U << peer) {
			group->granted[peer] = group_position(group);
			add_item(peer, group, group->agreement.proof);
		}
	}
	return true;
}

void arrears_note_end(const struct group *group)
{
	for (unsigned peer = 0; peer < peers_count(); peer++)
		if (accounts[peer].settled)
			add_item(peer, group, NULL);
}

static void raise_tampering(const struct arrear *item)
{
	struct failure failure = { .kind = FAILURE_DIVERGENCE,
				   .stream = item->stream,
				   .position = item->position,
				   .divergence = DMVX__DIVERGENCE__INIT };

	failure.divergence.kind = DMVX__DIVERGENCE__KIND__TAMPER;
	failure.divergence.took_effect = true;
	failure.divergence.detail =
		"a follower that was catching up was not shown a call that the leader made";
	failure_raise(&failure);
}

/* It is the first, unless its entry was sent before the peer fell behind. */
static struct arrear *first_owed(const struct account *account, u32 stream)
{
	struct arrear *item;

	TAILQ_FOREACH (item, &account->items, link)
		if (item->owed && item->stream == stream)
			break;
	return item;
}

static bool is_granted(const struct account *account, const struct arrear *item)
{
	return item == TAILQ_FIRST(&account->items) && item != account->held;
}

bool arrears_hear(unsigned peer, const Dmvx__Verdict *verdict)
{
	struct account *account = &accounts[peer];
	struct arrear *item = first_owed(account, verdict->stream);

	if (!item)
		return false;
	if (verdict->proof.len != PROOF_SIZE ||
	    memcmp(verdict->proof.data, item->proof, PROOF_SIZE) != 0) {
		raise_tampering(item);
		return true;
	}
	item->owed = false;
	if (is_granted(account, item))
		remove_item(account, item);
	release(peer);
	arrears_advance(peer);
	return true;
}

void arrears_hear_finished(unsigned peer, u32 stream)
{
	const struct arrear *first = TAILQ_FIRST(&accounts[peer].items);

	if (first && first->owed && first->stream == stream)
		raise_tampering(first);
}

static bool is_anyone_catching_up(void)
{
	return peers_late() && peers_late() & ~connector_counters(peers_connector()).doubted;
}

void arrears_await(struct task *task)
{
	double deadline = ev_time() + task->seat.plan->timeout_ms / 1000.0;

	if (task->process != process_root() && process_next(process_next(NULL)))
		return;
	while (is_anyone_catching_up() && ev_time() < deadline)
		fiber_sleep(POLL_SECONDS);
}
