/* Reading a call's arguments out of the variant. For the engine, and the monitor's staging. */
#pragma once

#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/uio.h>

#include "proto/abi.h"
#include "engine/engine.h"

/* The kernel's own limits: it refuses or shortens what is beyond them. */
#define VECTORS_MAX 1024
#define TRANSFER_MAX 0x7ffff000UL
#define STRING_MAX (128 * KIB)
#define PATH_SIZE_MAX 4096
#define ELEMENTS_MAX (1UL << 20)
#define NAME_SIZE_MAX sizeof(struct sockaddr_storage)
#define CONTROL_BYTES_MAX (128 * KIB)
#define OPTION_SIZE_MAX (16 * MIB)

#define ACTION_HAS_RESTORER 0x04000000UL

static inline unsigned argument_index(const struct call *call, const struct arg *arg)
{
	return (unsigned)(arg - call->row->args);
}

/* The size or count that an argument refers to; 0 if it has none, huge if it is negative. */
u64 argument_count(const struct call *call, const struct arg *arg);

/* The length of an argument that is plain bytes, or an array of structures. */
u64 argument_size(const struct call *call, const struct arg *arg);

/* The most of a string that the kernel reads. */
u64 argument_string_limit(const struct arg *arg);

/* Appends a string without its NUL, which is left just behind it. False at a bad address. */
bool argument_string(struct call *call, struct writer *out, u64 from, u64 limit);

/* Appends bytes of the variant. False at a bad address, and then it appends none. */
bool argument_bytes(struct call *call, struct writer *out, u64 from, u64 size);

/* One structure of an argument, which may be a made one. */
bool argument_structure(struct call *call, const struct arg *arg, void *to, u64 from);

bool argument_vector(struct call *call, u64 vectors, u64 index, struct iovec *vector);

/*
 * A msghdr, or one element of an array of mmsghdr, which starts with one. One with too many vectors
 * counts as unreadable, since the kernel refuses both.
 */
bool argument_message(struct call *call, u64 messages, u64 index, struct msghdr *message);

/* The number of messages that a MSG or MMSG argument offers. */
u64 argument_messages(const struct call *call, const struct arg *arg);

static inline s64 field_value(const struct field *field, const u8 *structure)
{
	unsigned unused = 64 - 8U * field->size;
	u64 value = 0;

	if (field->flags & FIELD_SECONDS) {
		memcpy(&value, structure + field->offset + sizeof(value), sizeof(value));
		if (value == UTIME_NOW || value == UTIME_OMIT)
			return 0;
	}
	memcpy(&value, structure + field->offset, field->size);
	if (field->flags & FIELD_ACTION)
		value &= ~ACTION_HAS_RESTORER;
	if (field->flags & FIELD_SIGNED)
		return (s64)(value << unused) >> unused;
	return (s64)(field->flags & FIELD_ADDRESS ? smaller(value, ADDRESS_FLOOR) : value);
}

#define FOR_EACH_FIELD(field, layout)                      \
	for (const struct field *field = (layout)->fields; \
	     field < (layout)->fields + LAYOUT_FIELDS && field->size; field++)
