#include "engine/voucher.h"

#include "base/order.h"
#include "engine/host.h"

u64 voucher_next(u64 voucher, const struct held_terms *terms, const u8 *bytes, u64 key)
{
	struct {
		u64 before;
		struct held_terms terms;
		u8 digest[DIGEST_SIZE];
	} link = { .before = voucher, .terms = *terms };
	u8 digest[DIGEST_SIZE];

	host_digest(link.digest, bytes, terms->size, key);
	host_digest(digest, &link, sizeof(link), key);
	memcpy(&voucher, digest, sizeof(voucher));
	return voucher;
}

struct held_terms voucher_terms(const struct call *call, u64 size)
{
	u16 row = call->decoded.row;
	u64 flags = row == ROW_sendto	 ? argument(call, 3)
		    : row == ROW_sendmsg ? argument(call, 2)
					 : 0;

	return (struct held_terms){ call->seat->task, (s32)argument(call, 0), (u32)flags,
				    (u32)size };
}

void voucher_extend(struct call *call, const struct data *own)
{
	u64 *voucher = &call->seat->control->cursors.voucher;
	struct held_terms terms = voucher_terms(call, own->size);

	store_release(voucher,
		      voucher_next(*voucher, &terms, own->bytes, call->seat->plan->voucher_key));
}
