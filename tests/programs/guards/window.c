/* No call of the program may change the monitor's own mappings. */
#include "tests/programs/guards/window.h"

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

/* The kernel changes what it can before it finds the end of the range unmapped. */
CASE(window_protect_huge, TAMPERS)
{
	mprotect(find_window(), 1UL << 56, PROT_READ);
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
