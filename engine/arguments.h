/* Reading a call's arguments out of the variant. For the engine, and the monitor's staging. */
#pragma once

#include <sys/socket.h>
#include <sys/uio.h>

#include "proto/abi.h"
#include "engine/engine.h"
#include "engine/fields.h"

/* The kernel's own limits: it refuses or shortens what is beyond them. */
#define VECTORS_MAX 1024
#define TRANSFER_MAX 0x7ffff000UL
#define STRING_MAX (128 * KIB)
#define STRINGS_SIZE_MAX (8 * MIB) /* Above what exec takes. */
#define PATH_SIZE_MAX 4096
#define NAME_SIZE_MAX sizeof(struct sockaddr_storage)
#define CONTROL_BYTES_MAX (128 * KIB)

/* Our own limit on what one argument may take of an entry. It holds the largest queued message. */
#define POINTEE_SIZE_MAX (16 * MIB)

/* What the kernel is given in place of an input that could not be compared. */
#define BAD_ADDRESS 1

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
