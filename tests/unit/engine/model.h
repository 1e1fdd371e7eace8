/*
 * A model of the kernel, drawn from a row's description alone. It lays out a call's arguments, and
 * says for each byte whether the kernel reads it, and what the kernel writes there.
 */
#pragma once

#include <fcntl.h>
#include <linux/capability.h>
#include <net/if_arp.h>
#include <netinet/in.h>
#include <stdlib.h>

#include "engine/arguments.h"

#define MEMORY_SIZE (8 * KIB)
#define COUNT_MAX 3
#define GAP 16
#define NAME_ROOM 24
#define CONTROL_DATA 5

enum use {
	USE_READ = 1,
	USE_FOLLOWED = 2, /* A pointer, which is read but not compared. */
	USE_WRITTEN = 4,
};

static _Alignas(u64) u8 memory[MEMORY_SIZE];

static struct model {
	unsigned seed;
	size_t used;
	u64 count, args[CALL_ARGS];
	s64 result;
	u8 use[MEMORY_SIZE], before[MEMORY_SIZE], after[MEMORY_SIZE];
} model;

/* Which fields have been seen in use, so that a test can require all. */
static bool field_was_read[LAYOUT_COUNT][LAYOUT_FIELDS];

static inline u32 draw(u32 most)
{
	return (u32)rand_r(&model.seed) % (most + 1);
}

/* Places are offsets in the memory. */
static inline size_t take(size_t size)
{
	size_t at = model.used + GAP;

	model.used = ROUND_UP(at + size, sizeof(u64));
	return at;
}

/* Without a value, it draws bytes that are not zero. */
static inline size_t mark(enum use use, size_t at, size_t size, const void *value)
{
	u8 *image = use == USE_WRITTEN ? model.after : model.before;

	for (size_t i = 0; i < size; i++) {
		model.use[at + i] |= use;
		image[at + i] = value ? ((const u8 *)value)[i] : (u8)(1 + draw(254));
	}
	return at;
}

static inline size_t mark_number(enum use use, size_t at, size_t size, u64 value)
{
	return mark(use, at, size, &value);
}

static inline void point(size_t at, size_t to)
{
	mark_number(USE_FOLLOWED, at, sizeof(u64), (u64)&memory[to]);
}

static inline size_t input(size_t size)
{
	return mark(USE_READ, take(size), size, NULL);
}

static inline size_t output(size_t room, size_t written)
{
	return mark(USE_WRITTEN, take(room), written, NULL);
}

static inline size_t text(void)
{
	size_t length = 1 + draw(8), at = mark(USE_READ, take(length + 1), length, NULL);

	mark_number(USE_READ, at + length, 1, 0);
	return at;
}

static inline size_t inet_address(void)
{
	size_t at = mark(USE_READ, take(sizeof(struct sockaddr_in)), 8, NULL);

	return mark_number(USE_READ, at, sizeof(sa_family_t), AF_INET);
}

/* Draws a structure, with the small numbers that make its conditions and lengths matter. */
static inline void draw_structure(const struct layout *layout, u8 *bytes)
{
	for (size_t i = 0; i < layout->size; i++)
		bytes[i] = (u8)(1 + draw(254));
	FOR_EACH_FIELD (field, layout) {
		if (field->if_none == UINT32_MAX && draw(1))
			memset(bytes + field->decider, 0, sizeof(u32));
		if (field->flags & FIELD_ADDRESS)
			memcpy(bytes + field->offset, &(u64){ draw(1) }, sizeof(u64));
		if (field->flags & FIELD_STRING)
			bytes[field->offset + draw(field->size - 1U)] = 0;
		if (field->flags & FIELD_COUNTED)
			memcpy(bytes + field->decider, &(u16){ (u16)draw(field->size) }, 2);
		if (field->flags & FIELD_HARDWARE)
			memcpy(bytes + field->decider, &(u16){ ARPHRD_ETHER }, 2);
	}
}

static inline size_t used_of(const struct field *field, const u8 *bytes, enum use use)
{
	u32 word;

	memcpy(&word, bytes + field->decider, sizeof(word));
	if (!(field->flags & (use == USE_READ ? FIELD_IN : FIELD_OUT)))
		return 0;
	if ((use == USE_READ || !(field->flags & FIELD_IN)) &&
	    ((field->if_any && !(word & field->if_any)) || word & field->if_none))
		return 0;
	if (field->flags & FIELD_STRING)
		return strlen((const char *)bytes + field->offset) + 1;
	if (field->flags & FIELD_COUNTED)
		return (u16)word;
	return field->flags & FIELD_HARDWARE ? 6 : field->size;
}

static inline void mark_fields(enum use use, size_t at, unsigned name)
{
	const struct layout *layout = &layouts[name];
	u8 bytes[LAYOUT_SIZE_MAX];

	draw_structure(layout, bytes);
	FOR_EACH_FIELD (field, layout) {
		size_t size = used_of(field, bytes, use);

		mark(use, at + field->offset, size, bytes + field->offset);
		field_was_read[name][field - layout->fields] |= size && use == USE_READ;
	}
}

static inline size_t structures(const struct arg *arg)
{
	static const u8 zeros[LAYOUT_SIZE_MAX];
	size_t size = layouts[arg->layout].size;
	size_t count = arg->ref < CALL_ARGS ? model.count : 1, start = take(count * size);

	for (size_t at = start; at < start + count * size; at += size) {
		if (arg->kind == ARG_STRUCT_OUT || arg->kind == ARG_STRUCT_LEFT)
			mark(USE_WRITTEN, at, size, zeros);
		else
			mark_fields(USE_READ, at, arg->layout);
		if (arg->kind > ARG_STRUCT_IN)
			mark_fields(USE_WRITTEN, at, arg->layout);
	}
	if (arg->layout == LAYOUT_cap_header)
		mark_number(USE_READ, start, sizeof(u32), _LINUX_CAPABILITY_VERSION_1);
	if (arg->layout == LAYOUT_cap_header && arg->kind == ARG_STRUCT_INOUT)
		mark_number(USE_WRITTEN, start, sizeof(u32), _LINUX_CAPABILITY_VERSION_1);
	return start;
}

/* An option's value is said to be longer than it is. */
static inline size_t value(const struct arg *arg)
{
	size_t size = layouts[arg->layout].size, at = take(size + GAP);

	mark_fields(USE_READ, at, arg->layout);
	if (arg->ref == REF_OWN_SIZE)
		return mark_number(USE_READ, at, sizeof(u32), size);
	model.args[arg->ref] = size + draw(GAP);
	return at;
}

/* Each of two bytes. */
static inline size_t vectors(bool sends, size_t filled)
{
	size_t start = take(model.count * sizeof(struct iovec));

	for (size_t i = 0, at = start; i < model.count; i++, at += sizeof(struct iovec)) {
		point(at,
		      sends ? input(2) : output(2, smaller(filled - smaller(filled, 2 * i), 2)));
		mark_number(USE_READ, at + offsetof(struct iovec, iov_len), sizeof(u64), 2);
	}
	return start;
}

/* Two control messages, each with padding after it. */
static inline size_t controls(enum use use)
{
	size_t step = CMSG_SPACE(CONTROL_DATA), start = take(2 * step);

	for (size_t at = start; at < start + 2 * step; at += step) {
		mark(use, at, CMSG_LEN(CONTROL_DATA), NULL);
		mark_number(use, at, sizeof(size_t), CMSG_LEN(CONTROL_DATA));
	}
	return start;
}

#define IN_MESSAGE(name) at + offsetof(struct msghdr, name)

/* A received name is longer than its room, which differs from message to message. */
static inline void message(size_t at, bool sends, bool is_filled, size_t size)
{
	size_t room = sends ? sizeof(struct sockaddr_in) : 1 + draw(NAME_ROOM - 2);
	size_t control_size = 2 * CMSG_SPACE(CONTROL_DATA);

	point(IN_MESSAGE(msg_name), sends ? inet_address() : output(NAME_ROOM, is_filled * room));
	mark_number(USE_READ, IN_MESSAGE(msg_namelen), sizeof(socklen_t), room);
	point(IN_MESSAGE(msg_iov), vectors(sends, is_filled * size));
	mark_number(USE_READ, IN_MESSAGE(msg_iovlen), sizeof(size_t), model.count);
	point(IN_MESSAGE(msg_control),
	      sends || is_filled ? controls(sends ? USE_READ : USE_WRITTEN) : take(control_size));
	mark_number(USE_READ, IN_MESSAGE(msg_controllen), sizeof(size_t), control_size);
	if (sends || !is_filled)
		return;
	mark_number(USE_WRITTEN, IN_MESSAGE(msg_namelen), sizeof(socklen_t), NAME_ROOM);
	mark(USE_WRITTEN, IN_MESSAGE(msg_flags), sizeof(int), NULL);
}

static inline size_t messages(const struct arg *arg, size_t done)
{
	bool sends = arg->kind == ARG_MSG_IN || arg->kind == ARG_MMSG_IN;
	size_t start = take(model.count * sizeof(struct mmsghdr));

	if (arg->ref == NO_REF) {
		message(start, sends, true, done);
		return start;
	}
	for (size_t i = 0, at = start; i < model.count; i++, at += sizeof(struct mmsghdr)) {
		message(at, sends, i < done, 1);
		if (i < done)
			mark_number(USE_WRITTEN, at + offsetof(struct mmsghdr, msg_len), 4, 1);
	}
	return start;
}

/* Entries of 32 bytes. Only in the older form is the last of them written. */
static inline size_t directory(const struct arg *arg, size_t done)
{
	size_t start = take(32 * model.count);

	for (size_t at = start; at < start + 32 * done; at += 32) {
		size_t end = arg->unit + 1U + draw(8);

		mark(USE_WRITTEN, at, end, NULL);
		mark_number(USE_WRITTEN, at + 16, sizeof(u16), 32);
		mark_number(USE_WRITTEN, at + end, 1, 0);
		mark(USE_WRITTEN, at + 31, arg->unit == 18, NULL);
	}
	model.args[arg->ref] *= 32;
	model.result *= model.result > 0 ? 32 : 1;
	return start;
}

static inline size_t set(const struct arg *arg)
{
	size_t at = mark(USE_READ, take(sizeof(u64)), model.count, NULL);

	model.args[arg->ref] = 8 * model.count;
	return mark_number(USE_WRITTEN, at, sizeof(u64), 1 + draw(254));
}

static inline size_t length(size_t at)
{
	mark_number(USE_READ, at, sizeof(u32), 2 * NAME_ROOM);
	return mark_number(USE_WRITTEN, at, sizeof(u32), NAME_ROOM);
}

/* The kinds that are two words, of which one is a pointer. */
static inline size_t box(const struct arg *arg)
{
	size_t at = take(2 * sizeof(u64)), second = at + sizeof(u64);

	if (arg->kind == ARG_STRINGS || arg->kind == ARG_SIGMASK_BOX) {
		bool is_mask = arg->kind == ARG_SIGMASK_BOX;

		point(at, is_mask ? input(sizeof(u64)) : text());
		mark_number(USE_READ, second, sizeof(u64), is_mask ? sizeof(u64) : 0);
	} else if (arg->kind == ARG_SOCK_FILTER) {
		mark_number(USE_READ, at, sizeof(u16), model.count);
		point(second, input(8 * model.count));
	} else {
		point(second, output(2 * NAME_ROOM, NAME_ROOM));
		length(at);
	}
	return at;
}

static inline size_t events(size_t done)
{
	size_t size = layouts[LAYOUT_epoll_event].size, start = take(model.count * size);

	for (size_t i = 0; i < done; i++)
		mark_fields(USE_WRITTEN, start + i * size, LAYOUT_epoll_event);
	return start;
}

static inline size_t output_pointee(const struct arg *arg, size_t size, size_t done)
{
	size_t unit = larger(arg->unit, 1), at;

	switch (arg->kind) {
	case ARG_BYTES_OUT:
		return output(arg->size + model.count * unit, arg->size + done * unit);
	case ARG_BLOCK_OUT:
		return output(size, arg->unit ? smaller(arg->unit, size) : size);
	case ARG_SIZED_OUT:
		return output(2 * NAME_ROOM, smaller(arg->size ?: NAME_ROOM, NAME_ROOM));
	case ARG_DIRENTS:
		return directory(arg, done);
	case ARG_LENGTH:
		return length(take(sizeof(u32)));
	case ARG_EPOLL_EVENTS:
		return events(done);
	case ARG_FD_SET:
		return set(arg);
	case ARG_SIGINFO_OUT:
		at = output(size, size);
		mark_number(USE_WRITTEN, at + size - sizeof(u64), sizeof(u64), 0);
		return at;
	default:
		return structures(arg);
	}
}

static inline size_t pointee(const struct arg *arg)
{
	size_t size = arg->size + (arg->ref < CALL_ARGS ? model.count : 0);
	size_t done = model.result > 0 ? (size_t)model.result : 0;

	switch (arg->kind) {
	case ARG_PATH:
	case ARG_STRING:
		return text();
	case ARG_BYTES_IN:
	case ARG_SIGMASK:
	case ARG_DATA_IN:
		return arg->layout ? value(arg) : input(size);
	case ARG_SOCKADDR:
		model.args[arg->ref] = sizeof(struct sockaddr_in);
		return inet_address();
	case ARG_STRINGS:
	case ARG_SIGMASK_BOX:
	case ARG_SOCK_FILTER:
	case ARG_IFCONF:
		return box(arg);
	case ARG_IOV_IN:
	case ARG_IOV_OUT:
		return vectors(arg->kind == ARG_IOV_IN, done);
	case ARG_MSG_IN:
	case ARG_MSG_OUT:
	case ARG_MMSG_IN:
	case ARG_MMSG_OUT:
		return messages(arg, done);
	default:
		return output_pointee(arg, size, done);
	}
}

/* Other scalars are 0 or 4, which as a flag or a command never changes what the kernel reads. */
static inline void model_draw(const struct row *row, unsigned seed)
{
	memset(&model, 0, sizeof(model));
	model.seed = seed;
	model.count = 1 + draw(COUNT_MAX - 1);
	model.result = draw(3) ? (s64)draw((u32)model.count) : -ERESTART_RESTARTBLOCK;
	for (unsigned i = 0; i < CALL_ARGS; i++)
		model.args[i] = row->args[i].kind == ARG_OPEN_FLAGS ? O_CREAT : 4 * draw(1);
	for (const struct arg *arg = row->args; arg < row->args + CALL_ARGS; arg++)
		if (arg->kind >= ARG_FIRST_POINTER && arg->ref < CALL_ARGS)
			model.args[arg->ref] = model.count;
	for (unsigned i = 0; i < CALL_ARGS; i++)
		if (row->args[i].kind >= ARG_FIRST_POINTER)
			model.args[i] = (u64)&memory[pointee(&row->args[i])];
}

/* The memory before the call, with that residue wherever the kernel does not read. */
static inline void model_load(u8 residue)
{
	for (size_t i = 0; i < model.used + GAP; i++)
		memory[i] = model.use[i] & (USE_READ | USE_FOLLOWED) ? model.before[i] : residue;
}

static inline void model_execute(void)
{
	for (size_t i = 0; i < model.used; i++)
		if (model.use[i] & USE_WRITTEN)
			memory[i] = model.after[i];
}
