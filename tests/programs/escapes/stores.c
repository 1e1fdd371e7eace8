/* Stores reach a file with no call. tests/programs/mapped/ has the rest of their kind. */
#include "tests/programs/divergence/odd.h"

static char *map_data(void)
{
	return map(PAGE, MAP_SHARED, make_file("data", "some text in a file"));
}

ODD_CASE(store_then_unmap, .kind = "data")
{
	char *memory = map_data();

	memory[3] = is_odd() ? 'b' : 'a';
	OK(munmap(memory, PAGE));
	take_effect();
}

ODD_CASE(lone_store_then_exit, .kind = "data")
{
	char *memory = map_data();

	if (is_odd())
		memory[3] = 'b';
}

CASE(address_stored_then_synced, .kind = "data")
{
	void **memory = (void **)map_data();

	*memory = (void *)map_data;
	OK(msync(memory, PAGE, MS_ASYNC));
	take_effect();
}
