/* One variant does something that could be taken for a loss, and then all load the library named.
 */
#include <dlfcn.h>

#include "proto/record.h"
#include "tests/programs/guards/window.h"

static char library[4096];

static void await_library(void)
{
	put(STDOUT_FILENO, "ready\n");
	OK(read(STDIN_FILENO, library, sizeof(library) - 1));
}

static void load(void)
{
	if (dlopen(library, RTLD_NOW))
		put(STDOUT_FILENO, "loaded\n");
}

CASE(alike)
{
	await_library();
	load();
}

CASE(crash)
{
	await_library();
	if (!is_leader())
		crash();
	load();
}

CASE(other_call)
{
	await_library();
	if (!is_leader())
		unlink("/nowhere");
	load();
}

/* The follower then waits for the rest of a record that never comes. */
CASE(half_record)
{
	char *window = find_window();
	struct cursors *cursors = (struct cursors *)(window + WINDOW_CONTROL);
	struct record record = { .size = RING_SIZE / 4, .type = RECORD_CALL };

	await_library();
	if (is_leader()) {
		memcpy(window + WINDOW_RING + cursors->head % RING_SIZE, &record, sizeof(record));
		cursors->head += sizeof(record);
	}
	load();
}

/* Posing as a call, the follower's process is not killed for the record that ends the leader's. */
CASE(skipped_death)
{
	char *window = find_window();
	volatile struct cursors *cursors = (void *)(window + WINDOW_CONTROL);
	volatile struct slot *slot = (void *)(window + WINDOW_SLOTS);

	FAILS(rmdir("/nowhere"), ENOENT);
	if (is_leader()) {
		put(STDOUT_FILENO, "ready\n");
		sleep_forever();
	}
	slot->in_call = true;
	for (;;)
		cursors->tail = cursors->head;
}
