#include "proto/print.h"

#include <fcntl.h>
#include <inttypes.h>

#include "base/cleanup.h"
#include "base/error.h"
#include "base/escape.h"
#include "proto/record.h"
#include "proto/symbols.h"
#include "proto/wire.h"

#define TEXT_SHOWN 256
#define BYTES_SHOWN 64
#define ITEMS_SHOWN 16

/* One argument, as an entry holds it. */
struct value {
	bool whole;
	s64 number;	     /* A scalar, or a pointer's enum pointee. */
	struct reader bytes; /* What it points to; or if not whole, the rest of the entry. */
};

struct printer {
	FILE *out;
	const struct arg *arg;
	struct reader in;
	bool redact;
};

static struct value next_value(struct reader *entry, const struct arg *arg)
{
	struct value value = { 0 }, broken = { .bytes = *entry };
	bool pointer = arg->kind >= ARG_FIRST_POINTER;

	value.number = pointer ? get_byte(entry) : get_number(entry);
	if (pointer && value.number == POINTEE_BYTES) {
		u32 size = 0;

		for (unsigned i = 0; i < sizeof(size); i++)
			size |= (u32)get_byte(entry) << 8 * i;
		value.bytes = (struct reader){ .at = get_bytes(entry, size), .left = size };
	}
	entry->failed |= pointer && value.number > POINTEE_BYTES;
	value.whole = !entry->failed;
	return value.whole ? value : broken;
}

static void print_address(FILE *out, s64 number)
{
	if (number == 0)
		emit(out, "NULL");
	else if ((u64)number >= ADDRESS_FLOOR)
		emit(out, "<address>");
	else
		emit(out, "%#" PRIx64, (u64)number);
}

static void print_scalar(FILE *out, enum arg_kind kind, s64 number)
{
	if (kind == ARG_FLAGS)
		emit(out, "%#" PRIx64, (u64)number);
	else if (kind == ARG_MODE || kind == ARG_OPEN_MODE)
		emit(out, "%#" PRIo64, (u64)number);
	else if (kind == ARG_OPEN_FLAGS)
		emit_open_flags(out, (u64)number);
	else if (kind == ARG_SIGNAL)
		emit_signal(out, number);
	else if (kind == ARG_ADDRESS)
		print_address(out, number);
	else if (kind == ARG_FD && number == AT_FDCWD)
		emit(out, "AT_FDCWD");
	else
		emit(out, "%" PRId64, number);
}

static void print_bytes(struct printer *p, size_t size, size_t most)
{
	const u8 *bytes = get_bytes(&p->in, size);

	if (p->in.failed)
		emit(p->out, "?");
	else
		emit_text(p->out, bytes, size, most, p->redact);
}

static void print_string(struct printer *p)
{
	print_bytes(p, strnlen((const char *)p->in.at, p->in.left), TEXT_SHOWN);
	get_byte(&p->in);
}

static void print_number(struct printer *p, enum arg_kind kind)
{
	s64 number = get_number(&p->in);

	if (p->in.failed)
		emit(p->out, "?");
	else
		print_scalar(p->out, kind, number);
}

static void print_length(struct printer *p)
{
	print_number(p, ARG_LONG);
}

static void print_field(struct printer *p, const struct field *field)
{
	if (field->flags & FIELD_STRING)
		print_string(p);
	else if (field->flags & FIELD_BYTES)
		print_bytes(p, field->size, BYTES_SHOWN);
	else if (field->flags & FIELD_ADDRESS)
		print_number(p, ARG_ADDRESS);
	else
		print_number(p, field->flags & FIELD_SIGNED ? ARG_LONG : ARG_FLAGS);
}

static void print_structure(struct printer *p)
{
	const struct field *fields = layouts[p->arg->layout].fields;
	const char *separator = "";

	emit(p->out, "{");
	for (unsigned i = 0; i < LAYOUT_FIELDS && fields[i].size; i++) {
		if (fields[i].flags & FIELD_IN) {
			emit(p->out, "%s", separator);
			print_field(p, &fields[i]);
			separator = ", ";
		}
	}
	emit(p->out, "}");
}

static void print_list(struct printer *p, void (*print_item)(struct printer *p))
{
	emit(p->out, "[");
	for (unsigned i = 0; p->in.left && !p->in.failed; i++) {
		if (i == ITEMS_SHOWN) {
			emit(p->out, ", ...");
			break;
		}
		emit(p->out, "%s", i ? ", " : "");
		print_item(p);
	}
	emit(p->out, "]");
}

static void print_mask(struct printer *p)
{
	u64 set;

	if (p->in.left != sizeof(set)) {
		emit(p->out, "%s", p->in.left ? "?" : "NULL");
		return;
	}
	memcpy(&set, p->in.at, sizeof(set));
	emit_signal_set(p->out, set);
}

static void print_pointee(struct printer *p, const struct row *row)
{
	switch (p->arg->kind) {
	case ARG_PATH:
	case ARG_STRING:
		print_bytes(p, p->in.left, TEXT_SHOWN);
		break;
	case ARG_STRINGS:
		print_list(p, print_string);
		break;
	case ARG_SOCKADDR:
		emit_socket_address(p->out, p->in.at, p->in.left, p->redact);
		break;
	case ARG_SIGMASK:
	case ARG_SIGMASK_BOX:
		print_mask(p);
		break;
	case ARG_EPOLL_EVENT:
		print_structure(p);
		break;
	case ARG_IOV_IN:
	case ARG_IOV_OUT:
	case ARG_LENGTH:
	case ARG_IFCONF:
		print_list(p, print_length);
		break;
	case ARG_STRUCT_IN:
	case ARG_STRUCT_INOUT:
		if (p->arg->ref == NO_REF)
			print_structure(p);
		else
			print_list(p, print_structure);
		break;
	default:
		/* The only plain bytes that signal calls take are signal sets. */
		if (row->flags & ROW_SIGNALS)
			print_mask(p);
		else
			print_bytes(p, p->in.left, BYTES_SHOWN);
	}
}

static char *value_text(const struct row *row, const struct arg *arg, struct value value,
			bool redact)
{
	static const char *const pointers[] = {
		[POINTEE_NULL] = "NULL",
		[POINTEE_BAD] = "<bad address>",
		[POINTEE_OTHER] = "<buffer>",
	};
	AUTO_FREE char *raw = NULL;
	size_t size = 0;
	struct printer printer = { must(open_memstream(&raw, &size)), arg, value.bytes, redact };

	if (!value.whole)
		emit(printer.out, "?");
	else if (arg->kind < ARG_FIRST_POINTER)
		print_scalar(printer.out, arg->kind, value.number);
	else if (value.number == POINTEE_BYTES)
		print_pointee(&printer, row);
	else
		emit(printer.out, "%s", pointers[value.number]);
	(void)fclose(printer.out);
	return escape(must(raw), size);
}

void print_call(struct printed_call *out, unsigned row, const u8 *entry, size_t size, bool redact)
{
	struct reader in = { .at = entry, .left = size };

	*out = (struct printed_call){ .name = row < ROW_COUNT ? rows[row].name : "invalid" };
	for (unsigned i = 0; row < ROW_COUNT && i < CALL_ARGS; i++) {
		const struct arg *arg = &rows[row].args[i];

		if (arg->kind != ARG_NONE)
			out->arguments[out->count++] =
				value_text(&rows[row], arg, next_value(&in, arg), redact);
	}
}

void printed_call_free(struct printed_call *call)
{
	while (call->count)
		free(call->arguments[--call->count]);
}

static bool same_value(struct value a, struct value b)
{
	return a.whole == b.whole && a.number == b.number && a.bytes.left == b.bytes.left &&
	       (!a.bytes.left || memcmp(a.bytes.at, b.bytes.at, a.bytes.left) == 0);
}

int entry_first_difference(unsigned row, const u8 *a, size_t a_size, const u8 *b, size_t b_size)
{
	struct reader left = { .at = a, .left = a_size }, right = { .at = b, .left = b_size };
	int index = 0;

	for (unsigned i = 0; row < ROW_COUNT && i < CALL_ARGS; i++) {
		const struct arg *arg = &rows[row].args[i];

		if (arg->kind == ARG_NONE)
			continue;
		if (!same_value(next_value(&left, arg), next_value(&right, arg)))
			return index;
		index++;
	}
	return -1;
}

const char *level_name(enum level level)
{
	static const char *const names[] = {
		[LEVEL_NONE] = "none",
		[LEVEL_BASE] = "base",
		[LEVEL_NONSOCKET_RO] = "nonsocket-ro",
		[LEVEL_NONSOCKET_RW] = "nonsocket-rw",
		[LEVEL_SOCKET_RO] = "socket-ro",
		[LEVEL_SOCKET_RW] = "socket-rw",
		[LEVEL_CONNECTION] = "connection",
		[LEVEL_PROCESS] = "process",
		[LEVEL_LOCKSTEP] = "lockstep",
	};

	return (size_t)level < COUNT_OF(names) ? names[level] : "invalid";
}
