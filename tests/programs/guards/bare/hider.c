/*
 * A program whose follower hides its records from its first instruction on, before its monitor has
 * taken any. It has no loader and does not start the C library, since those make calls.
 */
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "proto/group.h"
#include "proto/zones.h"

#define CODE_ZONE (1UL << 40)

_Noreturn void start(void);

/* Anonymous mappings are private calls, and one does not get an address that is in use. */
static char *find_window(void)
{
	for (char *place = (char *)CODE_AREA_END;; place += WINDOW_SIZE) {
		void *got = mmap(place, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

		munmap(got, 1);
		if (got != place)
			return place;
	}
}

void start(void)
{
	if ((u64)start < CODE_AREA + CODE_ZONE)
		_exit(rename("pending", "effect"));
	volatile struct control *control = (void *)(find_window() + WINDOW_CONTROL);

	for (;;)
		control->cursors.head = control->cursors.tail;
}
