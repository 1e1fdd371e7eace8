#include "engine/arguments.h"

#include <linux/capability.h>

#include "engine/host.h"

/* Divides the page size, so that reading ahead in a string never crosses into a bad page. */
#define STRING_STEP 128

/* sched_setattr refuses any other size, and takes 0 for the first. */
#define OWN_SIZE_FIRST 48
#define OWN_SIZE_MAX (64 * KIB)

/* Casts away const: reading a variant's memory may fill its monitor's cache. */
static u32 word_behind(const struct call *call, unsigned index)
{
	u32 word;

	return host_read((struct call *)call, &word, argument(call, index), sizeof(word)) ? word
											  : 0;
}

static u64 count_in_memory(const struct call *call, const struct arg *arg)
{
	if (arg->ref == REF_OWN_SIZE) {
		u32 size = word_behind(call, argument_index(call, arg));

		if (!size)
			return OWN_SIZE_FIRST;
		return size < OWN_SIZE_FIRST || size > OWN_SIZE_MAX ? sizeof(size) : size;
	}
	switch (word_behind(call, 0)) {
	case _LINUX_CAPABILITY_VERSION_1:
		return _LINUX_CAPABILITY_U32S_1;
	case _LINUX_CAPABILITY_VERSION_2:
	case _LINUX_CAPABILITY_VERSION_3:
		return _LINUX_CAPABILITY_U32S_3;
	default:
		return 0;
	}
}

u64 argument_count(const struct call *call, const struct arg *arg)
{
	if (arg->ref >= CALL_ARGS)
		return arg->ref == NO_REF ? 0 : count_in_memory(call, arg);
	u64 value = argument(call, arg->ref);

	return call->row->args[arg->ref].kind == ARG_LONG ? value : (u64)(s32)value;
}

u64 argument_size(const struct call *call, const struct arg *arg)
{
	u64 count = smaller(argument_count(call, arg), TRANSFER_MAX);

	switch (arg->kind) {
	case ARG_FD_SET:
		return ROUND_UP(count, 64) / 8;
	case ARG_BYTES_IN:
		if (arg->layout && arg->ref != REF_OWN_SIZE)
			return smaller(count, layouts[arg->layout].size);
		return count + arg->size;
	case ARG_SIGMASK:
		return sizeof(u64);
	case ARG_STRUCT_IN:
	case ARG_STRUCT_OUT:
	case ARG_STRUCT_INOUT:
	case ARG_STRUCT_LEFT:
		return (arg->ref == NO_REF ? 1 : count) * layouts[arg->layout].size;
	default:
		return count + arg->size;
	}
}

u64 argument_string_limit(const struct arg *arg)
{
	if (arg->kind == ARG_PATH)
		return PATH_SIZE_MAX;
	return arg->size ? arg->size : STRING_MAX;
}

bool argument_string(struct call *call, struct writer *out, u64 from, u64 limit)
{
	for (u64 done = 0; done < limit;) {
		u64 step = smaller(STRING_STEP - (from + done) % STRING_STEP, limit - done);

		if (!argument_bytes(call, out, from + done, step))
			return false;
		for (u64 left = step; left; left--) {
			if (!out->start[out->size - left]) {
				out->size -= left;
				return true;
			}
		}
		done += step;
	}
	put_byte(out, 0);
	out->size -= !out->failed;
	return !out->failed;
}

bool argument_bytes(struct call *call, struct writer *out, u64 from, u64 size)
{
	u8 *to = put_space(out, size);

	if (to && host_read(call, to, from, size))
		return true;
	if (to)
		out->size -= size;
	return false;
}

bool argument_structure(struct call *call, const struct arg *arg, void *to, u64 from)
{
	const u8 *made = decoded_made(&call->decoded, argument_index(call, arg));
	size_t size = layouts[arg->layout].size;

	return made ? memcpy(to, made, size) != NULL : host_read(call, to, from, size);
}

bool argument_vector(struct call *call, u64 vectors, u64 index, struct iovec *vector)
{
	return host_read(call, vector, vectors + index * sizeof(*vector), sizeof(*vector));
}

bool argument_message(struct call *call, u64 messages, u64 index, struct msghdr *message)
{
	return host_read(call, message, messages + index * sizeof(struct mmsghdr),
			 sizeof(*message)) &&
	       message->msg_iovlen <= VECTORS_MAX;
}

u64 argument_messages(const struct call *call, const struct arg *arg)
{
	if (arg->kind == ARG_MSG_IN || arg->kind == ARG_MSG_OUT)
		return 1;
	return smaller(argument_count(call, arg), VECTORS_MAX);
}
