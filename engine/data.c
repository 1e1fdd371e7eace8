/* The program's output: gathering it, and putting it in a record whole or as a digest. */
#include "base/order.h"
#include "engine/arguments.h"
#include "engine/host.h"
#include "engine/offer.h"

/* Divides every page size. */
#define PAGE_STEP (4 * KIB)

static const struct arg *data_argument(const struct call *call)
{
	for (const struct arg *arg = call->row->args; arg < call->row->args + CALL_ARGS; arg++)
		if (arg->kind >= ARG_DATA_IN && arg->kind <= ARG_MMSG_IN)
			return arg;
	return NULL;
}

bool data_is_compared(const struct call *call)
{
	return data_argument(call) && !(call->flags & RECORD_UNCHECKED);
}

/* Output is appended to the writer, after that many bytes have been passed over. */
struct gathering {
	struct writer out;
	u64 skip;
	bool staged; /* The kernel gets a copy, which is made only of a buffer that is all readable.
		      */
};

/* The kernel may take all that comes before a bad page, so that much is gathered too. */
static bool gather_bytes(struct call *call, struct gathering *all, u64 from, u64 size)
{
	u64 skipped = smaller(all->skip, size);

	/* It takes none of a buffer that is larger than memory. Only sendto cuts the size down
	 * first. */
	if (size > ADDRESS_BITS && call->decoded.row != ROW_sendto)
		return false;
	all->skip -= skipped;
	from += skipped;
	size = smaller(size - skipped, all->out.room - all->out.size);
	if (argument_bytes(call, &all->out, from, size))
		return true;
	for (u64 step; size && !all->staged; from += step, size -= step) {
		step = smaller(PAGE_STEP - from % PAGE_STEP, size);
		if (!argument_bytes(call, &all->out, from, step))
			break;
	}
	return false;
}

static bool gather_vectors(struct call *call, struct gathering *all, u64 vectors, u64 count)
{
	struct iovec vector;

	for (u64 i = 0; i < smaller(count, VECTORS_MAX) && all->out.size < all->out.room; i++)
		if (!argument_vector(call, vectors, i, &vector) ||
		    !gather_bytes(call, all, (u64)vector.iov_base, vector.iov_len))
			return false;
	return true;
}

/* Fills the space until the output ends or an address is bad, from at most that many messages. */
static struct data gather(struct call *call, struct gathering all, u64 messages)
{
	const struct arg *arg = data_argument(call);

	u64 from = argument(call, argument_index(call, arg));
	u64 count = argument_count(call, arg);
	struct msghdr message;

	if (arg->kind == ARG_DATA_IN) {
		gather_bytes(call, &all, from, count);
	} else if (arg->kind == ARG_IOV_IN) {
		gather_vectors(call, &all, from, count);
	} else {
		count = smaller(argument_messages(call, arg), messages);
		for (u64 i = 0;
		     i < count && argument_message(call, from, i, &message) &&
		     gather_vectors(call, &all, (u64)message.msg_iov, message.msg_iovlen);)
			i++;
	}
	return (struct data){ .size = all.out.size,
			      .bytes = all.out.start,
			      .kept_position = all.out.room > KEPT_MAX ? -1 : 0 };
}

/* The leader gathers straight into the place where it will keep the bytes. */
u8 *data_space(struct call *call, u64 size)
{
	if (size > KEPT_MAX)
		return host_scratch(call, size);
	return call->seat->plan->follower ? call->seat->kept : kept_reserve(call, size);
}

/* The bytes that the kernel took, going by the call's result. */
struct data data_taken(struct call *call)
{
	/* A follower's result is the leader's word. Both factors are now below 2^31. */
	u64 units = call->result > 0 ? smaller((u64)call->result, TRANSFER_MAX) : 0;
	u64 most = smaller(call->bulk, units * call->scale);

	return gather(call, (struct gathering){ .out = { data_space(call, most), .room = most } },
		      units);
}

struct data data_part(struct call *call, u8 *space, u64 offset, u64 size)
{
	size = smaller(smaller(size, OFFER_DATA_MAX), call->bulk - smaller(offset, call->bulk));
	struct writer out = { .start = space ?: data_space(call, size), .room = size };

	return gather(call, (struct gathering){ .out = out, .skip = offset }, VECTORS_MAX);
}

/* All that a lockstep call offers. The monitor holds it, where no variant can change it. */
struct data data_offered(struct call *call)
{
	u64 most = smaller(call->bulk, FETCH_SIZE);

	struct writer out = { .start = host_scratch(call, most + 1), .room = most };

	return gather(call, (struct gathering){ .out = out, .staged = true }, VECTORS_MAX);
}

/* Takes bytes that lie in data_space(). */
void data_put(struct call *call, struct writer *out, const struct data *data)
{
	struct cursors *cursors = &call->seat->control->cursors;

	put_number(out, (s64)data->size);
	if (data->size <= DATA_INLINE_MAX) {
		put_bytes(out, data->bytes, data->size);
		return;
	}
	u8 *digest = put_space(out, DIGEST_SIZE);

	if (digest)
		host_digest(digest, data->bytes, data->size, call->seat->plan->secret);
	put_number(out, data->kept_position < 0 ? -1 : (s64)cursors->kept_head);
	if (data->kept_position >= 0)
		kept_commit(call, data->size);
}

struct data data_get(struct reader *in, bool whole)
{
	struct data data = { .size = (u64)get_number(in), .kept_position = -1 };

	if (whole || data.size <= DATA_INLINE_MAX) {
		data.bytes = get_bytes(in, data.size);
	} else {
		data.digest = get_bytes(in, DIGEST_SIZE);
		data.kept_position = get_number(in);
	}
	return data;
}

bool data_matches(const struct data *theirs, const struct data *own, u64 secret)
{
	u8 digest[DIGEST_SIZE];

	if (theirs->size != own->size)
		return false;
	if (!theirs->digest)
		return !own->size || !memcmp(theirs->bytes, own->bytes, own->size);
	host_digest(digest, own->bytes, own->size, secret);
	return !memcmp(digest, theirs->digest, sizeof(digest));
}

/* A follower no longer needs the leader to keep these bytes, or any before them. */
void data_release(struct call *call, const struct data *data)
{
	if (data->kept_position >= 0)
		store_release(&call->seat->control->cursors.kept_tail,
			      (u64)data->kept_position + ROUND_UP(data->size, 64));
}
