/* No call of the program may change the monitor's own mappings. */
#include "tests/programs/check.h"

#define WINDOW_NAME "/memfd:dmvx"

static char *find_window(void)
{
	char *window = find_mapping(WINDOW_NAME);

	CHECK(window);
	return window;
}

#define TAMPERS .monitored_only = true, .kind = "tamper"
#define FIXED (MREMAP_MAYMOVE | MREMAP_FIXED)

CASE(window_unmap, TAMPERS)
{
	munmap(find_window(), PAGE);
}

CASE(window_unmap_from_below, TAMPERS)
{
	munmap(find_window() - PAGE, 2 * PAGE);
}

CASE(window_protect, TAMPERS)
{
	mprotect(find_window(), PAGE, PROT_READ | PROT_WRITE);
}

CASE(window_map_over, TAMPERS)
{
	(void)mmap(find_window(), PAGE, PROT_READ, MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

CASE(window_move_away, TAMPERS)
{
	mremap(find_window(), PAGE, PAGE, FIXED, map(PAGE, MAP_PRIVATE, -1));
}

CASE(window_move_over, TAMPERS)
{
	mremap(map(PAGE, MAP_PRIVATE, -1), PAGE, PAGE, FIXED, find_window());
}

CASE(window_through_proc, .monitored_only = true, .notice = "/proc/PID/mem")
{
	FAILS(open("/proc/self/mem", O_RDWR), EACCES);
}
