/* No call of the program may change the monitor's own mappings. */
#include "tests/programs/check.h"

#define WINDOW_NAME "/memfd:dmvx"

static char *find_window(void)
{
	char *window = find_mapping(WINDOW_NAME);

	CHECK(window);
	return window;
}

static void expect_intact(const char *window)
{
	CHECK(find_window() == window);
	for (int i = 0; i < 10; i++)
		CONSUME(i);
}

CASE(window_unmap, .monitored_only = true)
{
	char *window = find_window();

	CHECK(munmap(window, PAGE) == -1);
	CHECK(munmap(window - PAGE, 2 * PAGE) == -1);
	expect_intact(window);
}

CASE(window_protect, .monitored_only = true)
{
	char *window = find_window();

	CHECK(mprotect(window, PAGE, PROT_NONE) == -1);
	CHECK(mprotect(window, PAGE, PROT_READ | PROT_WRITE) == -1);
	expect_intact(window);
}

CASE(window_map_over, .monitored_only = true)
{
	char *window = find_window();
	int flags = MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS;

	CHECK(mmap(window, PAGE, PROT_READ | PROT_WRITE, flags, -1, 0) == MAP_FAILED);
	expect_intact(window);
}

CASE(window_remap, .monitored_only = true)
{
	char *window = find_window();
	char *page = map(PAGE, MAP_PRIVATE, -1);

	CHECK(mremap(window, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, page) == MAP_FAILED);
	CHECK(mremap(page, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, window) == MAP_FAILED);
	expect_intact(window);
}
