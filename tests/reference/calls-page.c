/* Prints docs/calls.md from the call table. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "proto/print.h"

#define TREATMENT_SIZE 64

static const char introduction[] =
	"# System calls\n\n"
	"How dmvx treats each system call of Linux 6.6 on x86-64. This page is generated from\n"
	"`proto/calls.def` by `cmake --build DIR --target update-calls-page`.\n\n"
	"| Term | Meaning |\n|---|---|\n"
	"| leader | The leader executes the call, and followers are given its results |\n"
	"| all | Every variant executes it, and the arguments are compared |\n"
	"| private | Each variant executes it alone, and nothing is compared |\n"
	"| refused | It fails with that error in every variant, and is logged by name |\n"
	"| a level | With `monitor.level` at or above this, the call is compared asynchronously; "
	"below, in lockstep |\n"
	"| lockstep | At every level, it runs only after all variants have made the same call |\n\n"
	"Three cases depend on the arguments:\n\n"
	"- `openat` is asynchronous only when it opens a file in a `local` tree read-only.\n"
	"- `mmap` of private anonymous memory at no fixed address, and `mprotect`, are private "
	"unless\n  they ask for `PROT_EXEC`.\n"
	"- A send with `MSG_FASTOPEN` connects, so it is made in lockstep.\n\n"
	"A call never runs on input that could not be compared. An argument that is partly "
	"unreadable, or of\nwhich the kernel would read more than 16 MiB, counts as a bad address, "
	"which usually gives EFAULT.\n`sendmmsg` and `recvmmsg` stop before the first such "
	"message, "
	"after 1,024 messages, or at 2 GiB.\nFollowers are given only the bytes that the kernel "
	"wrote, and keep their own padding.\n\n"
	"A policy that denies `openat` denies `openat2` too, and `fchmodat2` counts as "
	"`fchmodat`.\n\n"
	"A number that is not listed here, and any call through a 32-bit entry point, is refused "
	"with\nENOSYS. `proto/calls/refused.def` gives the reason for each refusal.\n";

static const char *const aliases[][2] = {
#define SAME(name)
#define ALIAS(name, row, ...) { #name, #row },
#include "proto/arch/x86_64/numbers.def"
};

struct item {
	const char *name;
	unsigned rank;
	char treatment[TREATMENT_SIZE];
};

static struct item item_of(const struct row *row)
{
	const char *colon = strchr(row->name, ':');
	struct item item = { .name = colon ? colon + 1 : row->name };
	bool any_fd = row->flags & ROW_ANY_FD;

	item.rank = (unsigned)(row->executor << 16 | row->level << 8 | any_fd);
	if (row->executor == BY_NOBODY)
		(void)snprintf(item.treatment, TREATMENT_SIZE, "refused, %s",
			       strerrorname_np(row->error));
	else if (row->executor == BY_EACH)
		(void)snprintf(item.treatment, TREATMENT_SIZE, "private");
	else
		(void)snprintf(
			item.treatment, TREATMENT_SIZE, "%s, %s%s%s",
			row->executor == BY_ALL ? "all" : "leader", level_name(row->level),
			any_fd ? "; on a socket, " : "",
			any_fd ? level_name(row->level + LEVEL_SOCKET_RO - LEVEL_NONSOCKET_RO)
			       : "");
	return item;
}

static int compare_items(const void *left, const void *right)
{
	const struct item *a = left, *b = right;
	int order =
		a->rank != b->rank ? (int)(a->rank - b->rank) : strcmp(a->treatment, b->treatment);

	return order ? order : strcmp(a->name, b->name);
}

/* One line for each treatment. */
static void print_items(const char *heading, struct item *items, size_t count)
{
	qsort(items, count, sizeof(*items), compare_items);
	printf("| Treatment | %s |\n|---|---|\n", heading);
	for (size_t i = 0, first = 0; i < count; i++) {
		if (i == first)
			printf("| %s |", items[i].treatment);
		printf(" `%s`", items[i].name);
		if (i + 1 == count || strcmp(items[i].treatment, items[i + 1].treatment) != 0) {
			printf(" |\n");
			first = i + 1;
		}
	}
}

static void print_calls(void)
{
	static struct item items[ROW_COUNT];
	size_t count = 0;

	for (unsigned i = ROW_unknown + 1; i < ROW_COUNT; i++)
		if (!rows[i].selector && !(rows[i].flags & (ROW_COMMAND | ROW_PSEUDO)))
			items[count++] = item_of(&rows[i]);
	printf("\n## Calls\n\n");
	print_items("Calls", items, count);
}

static void print_aliases(void)
{
	printf("\n## Older forms\n\nThese are compared and reported as the newer call.\n\n"
	       "| Call | Treated as |\n|---|---|\n");
	for (size_t i = 0; i < COUNT_OF(aliases); i++)
		printf("| `%s` | `%s` |\n", aliases[i][0], aliases[i][1]);
}

static void print_commands(unsigned call)
{
	static struct item items[ROW_COUNT];
	size_t count = 0;

	for (unsigned i = call + 1; i < ROW_COUNT && (rows[i].flags & ROW_COMMAND); i++)
		items[count++] = item_of(&rows[i]);
	printf("\n### %s\n\nAny other command is refused with %s.\n\n", rows[call].name,
	       strerrorname_np(rows[call].error));
	print_items("Commands", items, count);
}

int main(void)
{
	printf("%s", introduction);
	print_calls();
	print_aliases();
	printf("\n## Calls with commands\n");
	for (unsigned i = 0; i < ROW_COUNT; i++)
		if (rows[i].selector)
			print_commands(i);
	return 0;
}
