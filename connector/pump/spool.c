#include "connector/pump/spool.h"

#include <errno.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"

#define BLOCK_SIZE (16 * KIB)

/* Each read counts as at least this much, which bounds the memory that their index takes. */
#define READ_COST_MIN KIB

struct held_read {
	u8 digest[DIGEST_SIZE];
	u64 size, at;
};

static struct {
	bool open;
	int fd;
	u64 room; /* How much more it may hold. */
	u32 blocks_made;
	struct queue free_blocks;
	struct tape reads;
	void *reads_by_digest;
	char fault[128];
} spool;

void spool_open(int fd, u64 limit)
{
	if (spool.open) {
		close(fd);
		return;
	}
	spool.open = true;
	spool.fd = fd;
	spool.room = limit;
}

void spool_close(void)
{
	if (!spool.open)
		return;
	close(spool.fd);
	queue_clear(&spool.free_blocks);
	queue_clear(&spool.reads.blocks);
	tdestroy(spool.reads_by_digest, free);
	memset(&spool, 0, sizeof(spool));
}

const char *spool_fault(void)
{
	return *spool.fault ? spool.fault : NULL;
}

static bool take_room(u64 size)
{
	if (size > spool.room && !spool_fault())
		snprintf(spool.fault, sizeof(spool.fault), "missed more than failure.spool holds");
	if (spool_fault())
		return false;
	spool.room -= size;
	return true;
}

/* A short write to a regular file means that there is no room for more. */
static bool was_moved(ssize_t result, u64 size)
{
	if (result != (ssize_t)size && !spool_fault())
		snprintf(spool.fault, sizeof(spool.fault), "has a spool that failed: %s",
			 strerror(result < 0 ? errno : ENOSPC));
	return !spool_fault();
}

static u32 pop_block(struct queue *blocks)
{
	u32 block;

	memcpy(&block, queue_front(blocks), sizeof(block));
	queue_consume(blocks, sizeof(block));
	return block;
}

static bool add_block(struct tape *tape)
{
	if (!take_room(BLOCK_SIZE))
		return false;
	u32 block = queue_size(&spool.free_blocks) ? pop_block(&spool.free_blocks)
						   : spool.blocks_made++;

	queue_append(&tape->blocks, &block, sizeof(block));
	return true;
}

/* A tape's blocks start at multiples of their size. */
static off_t offset_of(const struct tape *tape, u64 position)
{
	u64 index = position / BLOCK_SIZE - tape->start / BLOCK_SIZE;
	u32 block;

	memcpy(&block, queue_front(&tape->blocks) + index * sizeof(block), sizeof(block));
	return (off_t)(block * BLOCK_SIZE + position % BLOCK_SIZE);
}

static bool tape_write(struct tape *tape, const u8 *bytes, u64 size)
{
	for (u64 part; size; bytes += part, size -= part, tape->end += part) {
		part = smaller(size, BLOCK_SIZE - tape->end % BLOCK_SIZE);
		if ((!queue_size(&tape->blocks) || !(tape->end % BLOCK_SIZE)) && !add_block(tape))
			return false;
		if (!was_moved(pwrite(spool.fd, bytes, part, offset_of(tape, tape->end)), part))
			return false;
	}
	return true;
}

static bool write_from_ring(struct tape *tape, const u8 *ring, u64 ring_size, u64 from, u64 size)
{
	u64 first = smaller(size, ring_size - from % ring_size);

	return !spool_fault() && tape_write(tape, ring + from % ring_size, first) &&
	       tape_write(tape, ring, size - first);
}

bool tape_append(struct tape *tape, const u8 *ring, u64 from, u64 to)
{
	if (tape_is_empty(tape))
		tape->start = tape->end = from;
	return write_from_ring(tape, ring, RING_SIZE, from, to - from);
}

bool tape_read(const struct tape *tape, u64 from, u8 *bytes, u64 size)
{
	for (u64 part; size; from += part, bytes += part, size -= part) {
		part = smaller(size, BLOCK_SIZE - from % BLOCK_SIZE);
		if (!was_moved(pread(spool.fd, bytes, part, offset_of(tape, from)), part))
			return false;
	}
	return true;
}

static void free_first_block(struct tape *tape)
{
	u32 block = pop_block(&tape->blocks);

	queue_append(&spool.free_blocks, &block, sizeof(block));
	spool.room += BLOCK_SIZE;
}

void tape_trim(struct tape *tape, u64 position)
{
	if (position >= tape->end) {
		while (queue_size(&tape->blocks))
			free_first_block(tape);
		queue_clear(&tape->blocks);
		tape->start = tape->end;
	} else if (position > tape->start) {
		for (u64 count = position / BLOCK_SIZE - tape->start / BLOCK_SIZE; count; count--)
			free_first_block(tape);
		tape->start = position;
	}
}

static int compare_reads(const void *a, const void *b)
{
	return memcmp(a, b, offsetof(struct held_read, at));
}

static struct held_read key_of(const struct local_read *read)
{
	struct held_read key = { .size = read->size, .at = spool.reads.end };

	memcpy(key.digest, read->digest, DIGEST_SIZE);
	return key;
}

void spool_keep_read(const struct local_read *read, const u8 *kept)
{
	struct held_read key = key_of(read);

	if (tfind(&key, &spool.reads_by_digest, compare_reads) ||
	    !take_room(READ_COST_MIN - smaller(read->size, READ_COST_MIN)) ||
	    !write_from_ring(&spool.reads, kept, KEPT_SIZE, read->position, read->size))
		return;
	must(tsearch(memcpy(must(malloc(sizeof(key))), &key, sizeof(key)), &spool.reads_by_digest,
		     compare_reads));
}

bool spool_find_read(const struct local_read *read, u8 *bytes)
{
	struct held_read key = key_of(read);
	struct held_read **found = tfind(&key, &spool.reads_by_digest, compare_reads);

	return found && tape_read(&spool.reads, (*found)->at, bytes, read->size);
}
