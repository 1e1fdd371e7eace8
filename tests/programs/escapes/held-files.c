/* With held output, a call that only the leader makes must change no file. */
#include "tests/programs/divergence/odd.h"

#define HELD "--set monitor.output=held"

/* The first calls get the site patched. Only the odd variant makes the last. */
static void change_once_more(int fd, void (*change)(int fd))
{
	for (int i = 0; i < 3; i++)
		change(-1);
	if (is_odd())
		change(fd);
	take_effect();
}

static void grow(int fd)
{
	CHECK(!ftruncate(fd, 100) || fd < 0);
}

ODD_CASE(held_ftruncate, .options = HELD, .kind = "call", .withholds = true)
{
	change_once_more(make_file("data", ""), grow);
}

static void allocate(int fd)
{
	CHECK(!fallocate(fd, 0, 0, 100) || fd < 0);
}

ODD_CASE(held_fallocate, .options = HELD, .kind = "call", .withholds = true)
{
	change_once_more(make_file("data", ""), allocate);
}

static void append(int fd)
{
	CHECK(write(fd, "line", 4) > 0 || fd < 0);
}

ODD_CASE(held_unchecked_write, .options = HELD " --set files.unchecked=@", .kind = "call",
	 .withholds = true)
{
	change_once_more(make_file("data", ""), append);
}
