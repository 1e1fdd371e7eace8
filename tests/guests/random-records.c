/*
 * Prints the record of seeded random calls of every row that this ISA has. The calls mean the same
 * on each ISA, but addresses, padding and flag values are this one's. So the output must be equal.
 */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>

#include "engine/arguments.h"
#include "engine/host.h"

#define ROUNDS 24
#define COUNT_MAX 4
#define BLOCK_SIZE (COUNT_MAX * LAYOUT_SIZE_MAX)

static _Alignas(16) u8 arena[64 * BLOCK_SIZE];
static size_t used;

/* Two seeds, of which the second differs by ISA. */
static unsigned meaning, residue = sizeof(struct epoll_event);

static bool in_arena(u64 at, size_t size)
{
	return at >= (u64)arena && size <= sizeof(arena) && at - (u64)arena <= sizeof(arena) - size;
}

bool host_read(struct call *call, void *to, u64 from, size_t size)
{
	(void)call;
	return in_arena(from, size) ? memcpy(to, (void *)from, size) != NULL : !size;
}

bool host_write(struct call *call, u64 to, const void *from, size_t size)
{
	(void)call;
	return in_arena(to, size) ? memcpy((void *)to, from, size) != NULL : !size;
}

s64 host_execute(struct call *call, s64 number, const u64 registers[CALL_ARGS])
{
	(void)call, (void)number, (void)registers;
	abort();
}

s64 host_own_call(struct call *call, s64 number, const u64 registers[CALL_ARGS])
{
	return host_execute(call, number, registers);
}

void host_nudge(struct call *call)
{
	host_execute(call, 0, NULL);
}

static u32 draw(u32 most)
{
	return (u32)rand_r(&meaning) % (most + 1);
}

/* Letters, so that it can be any string once it has an end. */
static void *block(unsigned *seed)
{
	u8 *bytes = arena + used;

	used += BLOCK_SIZE;
	for (size_t i = 0; i < BLOCK_SIZE; i++)
		bytes[i] = (u8)('a' + rand_r(seed) % 26);
	return bytes;
}

static char *text(void)
{
	char *letters = block(&meaning);

	letters[draw(40)] = '\0';
	return letters;
}

static u64 open_flags(void)
{
	static const u32 names[] = { O_WRONLY,	O_CREAT,    O_EXCL,	 O_TRUNC,   O_APPEND,
				     O_DIRECT,	O_NONBLOCK, O_DIRECTORY, O_TMPFILE, O_NOFOLLOW,
				     O_NOATIME, O_CLOEXEC,  O_SYNC,	 O_PATH };
	u32 flags = 0;

	for (size_t i = 0; i < COUNT_OF(names); i++)
		flags |= draw(2) ? 0 : names[i];
	return flags;
}

static u8 *structures(const struct layout *layout)
{
	u8 *bytes = block(&residue);

	for (size_t i = 0; i < COUNT_MAX; i++) {
		FOR_EACH_FIELD (field, layout) {
			u8 *place = bytes + i * layout->size + field->offset;
			s64 value =
				(s64)draw(INT32_MAX - 1) * (field->flags & FIELD_SIGNED ? -1 : 1);

			memset(place, (int)value | 1, field->size);
			if (!(field->flags & (FIELD_BYTES | FIELD_STRING)))
				memcpy(place, &value, field->size);
		}
	}
	return bytes;
}

static struct iovec *vectors(void)
{
	struct iovec *list = block(&residue);
	char *bytes = text();

	for (size_t i = 0; i < COUNT_MAX; i++)
		list[i] = (struct iovec){ bytes + i, draw(8) };
	return list;
}

static struct mmsghdr *messages(void)
{
	struct mmsghdr *list = block(&residue);

	for (size_t i = 0; i < COUNT_MAX; i++) {
		list[i].msg_hdr = (struct msghdr){ .msg_name = text(), .msg_iov = vectors() };
		list[i].msg_hdr.msg_namelen = draw(16);
		list[i].msg_hdr.msg_iovlen = draw(COUNT_MAX);
		list[i].msg_len = draw(8);
	}
	return list;
}

static void *pointee(const struct arg *arg)
{
	u64 *words;

	switch (arg->kind) {
	case ARG_IOV_IN:
	case ARG_IOV_OUT:
		return vectors();
	case ARG_MSG_IN:
	case ARG_MSG_OUT:
	case ARG_MMSG_IN:
	case ARG_MMSG_OUT:
		return messages();
	case ARG_STRINGS:
	case ARG_SIGMASK_BOX:
		words = block(&residue);
		words[0] = (u64)text();
		words[1] = 0;
		return words;
	case ARG_LENGTH:
	case ARG_SOCK_FILTER:
	case ARG_IFCONF:
		words = block(&residue);
		words[0] = draw(COUNT_MAX);
		words[1] = (u64)text();
		return words;
	default:
		return arg->layout && arg->kind != ARG_BYTES_IN
			       ? (void *)structures(&layouts[arg->layout])
			       : text();
	}
}

static u64 value_for(const struct arg *arg)
{
	if (arg->kind == ARG_NONE)
		return (u64)rand_r(&residue);
	if (arg->kind == ARG_OPEN_FLAGS)
		return open_flags();
	if (arg->kind == ARG_ADDRESS)
		return draw(1) ? ADDRESS_FLOOR + (u64)rand_r(&residue) : 0;
	if (arg->kind >= ARG_FIRST_POINTER)
		return draw(7) ? (u64)pointee(arg) : 0;
	return (u64)draw(INT32_MAX - 1) << draw(32);
}

static void draw_arguments(unsigned row, u64 args[CALL_ARGS])
{
	const struct arg *kinds = rows[row].args;
	unsigned parent = row;

	for (unsigned i = 0; i < CALL_ARGS; i++)
		args[i] = value_for(&kinds[i]);
	for (unsigned i = 0; i < CALL_ARGS; i++)
		if (kinds[i].kind >= ARG_FIRST_POINTER && kinds[i].ref < CALL_ARGS &&
		    kinds[i].kind != ARG_SIZED_OUT)
			args[kinds[i].ref] = draw(COUNT_MAX);
	while (rows[parent].flags & ROW_COMMAND)
		parent--;
	enum selector selector = rows[parent].selector;

	if (parent != row && selector == SELECT_OPTION) {
		args[1] = rows[row].command >> 32;
		args[2] = (u32)rows[row].command;
	} else if (parent != row) {
		args[selector == SELECT_FUTEX ? 1 : selector - SELECT_ARG0] = rows[row].command;
	}
}

/* Finds the number that takes all of the row's arguments from registers, and fills those. */
static bool begin(struct call *call, unsigned row, const u64 args[CALL_ARGS])
{
	static struct plan plan;
	static struct slot slot;
	static const struct seat seat = { .plan = &plan, .slot = &slot };

	for (s64 number = 0; number < ABI_NUMBER_LIMIT; number++) {
		u64 registers[CALL_ARGS] = { 0 };
		struct decoded shape;
		unsigned found = 0;

		table_decode(&shape, number, args);
		for (; shape.row == row && found < CALL_ARGS && shape.from[found] >= 0; found++)
			registers[shape.from[found]] = args[found];
		if (found == CALL_ARGS && !memcmp(shape.from, "\0\1\2", 3)) {
			call_begin(call, &seat, number, registers);
			return true;
		}
	}
	return false;
}

static void print_record(unsigned row, unsigned round)
{
	static u8 bytes[64 * KIB];
	u64 args[CALL_ARGS], digest[DIGEST_SIZE / sizeof(u64)];
	struct call call;

	meaning = row * ROUNDS + round;
	used = 0;
	draw_arguments(row, args);
	if (!begin(&call, row, args) || !entry_encode(&call, bytes, sizeof(bytes)))
		return;
	struct writer out = call.entry;

	call.result = draw(COUNT_MAX);
	result_put(&call, &out);
	digest_compute((u8 *)digest, bytes, out.size, 0);
	printf("%s %u=%zu %016lx\n", rows[row].name, round, out.size, digest[0]);
}

int main(void)
{
	for (unsigned row = ROW_unknown + 1; row < ROW_COUNT; row++)
		for (unsigned round = 0; round < ROUNDS; round++)
			print_record(row, round);
	return 0;
}
