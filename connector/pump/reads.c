#include "connector/pump/reads.h"

#include "connector/pump/ledger.h"
#include "proto/board.h"

/* A read's record has a few numbers and the digest before anything else. */
#define READ_START_MAX 256

static bool is_local_read(const struct record *record)
{
	return record->flags & RECORD_LOCAL && record->row < ROW_COUNT &&
	       (record->type == RECORD_CALL || record->type == RECORD_RESULT) &&
	       (rows[record->row].hook == HOOK_READ || rows[record->row].hook == HOOK_PREAD);
}

/* The inverse of put_local() in engine/lead.c. */
static bool parse(const u8 *ring, u64 at, const struct record *record, struct local_read *read)
{
	u8 start[READ_START_MAX];
	struct reader in = { .at = start, .left = smaller(record->size, sizeof(start)) };

	ring_copy(start, ring, RING_SIZE, at, in.left);
	get_bytes(&in, sizeof(*record) + record->entry_size);
	get_bytes(&in, record->duct ? sizeof(struct place) : 0);
	get_number(&in);
	u64 size = (u64)get_number(&in);
	const u8 *digest = get_bytes(&in, DIGEST_SIZE);
	s64 position = get_number(&in);

	if (in.failed || position < 0 || size > KEPT_MAX)
		return false;
	*read = (struct local_read){ .position = (u64)position, .size = size };
	memcpy(read->digest, digest, DIGEST_SIZE);
	return true;
}

/* Only a record of over a megabyte comes in parts, and no local read is that large. */
bool reads_next(const u8 *ring, u64 *mark, u64 end, struct local_read *read)
{
	struct record record;

	while (*mark + sizeof(record) <= end) {
		u64 at = *mark;

		ring_copy(&record, ring, RING_SIZE, at, sizeof(record));
		*mark += ROUND_UP(larger(record.size, sizeof(record)), RECORD_ALIGN);
		if (is_local_read(&record) && parse(ring, at, &record, read))
			return true;
	}
	return false;
}
