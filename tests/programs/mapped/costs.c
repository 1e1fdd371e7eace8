/* What mappings cost, by counting; and those that once were too many, too large or refused. */
#include "tests/programs/mapped/mapped.h"

CASE(anonymous_unmapping_stays_private, .counters = ".calls.private < 500")
{
	int fd = make_data(PAGE);

	OK(munmap(map(PAGE, MAP_SHARED, fd), PAGE));
	map(PAGE, MAP_SHARED, fd);
	for (int i = 0; i < HOT_CALLS; i++)
		OK(munmap(map(PAGE, MAP_PRIVATE, -1), PAGE));
}

CASE(many_files)
{
	static const char *mappings[3000];

	for (size_t i = 0; i < LENGTH(mappings); i++) {
		int fd = OK(memfd_create("one of many", 0));

		CHECK(write(fd, &i, sizeof(i)) == sizeof(i));
		mappings[i] = map(PAGE, i % 2 ? MAP_SHARED : MAP_PRIVATE, fd);
		OK(close(fd));
	}
	for (size_t i = 0; i < LENGTH(mappings); i++)
		CHECK(!memcmp(mappings[i], &i, sizeof(i)));
}

/* More filters than a process can have. */
CASE(many_own_addresses, .kind = "data")
{
	size_t step = MEBIBYTES(1024);
	char *room = mmap(NULL, 64 * step, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE,
			  -1, 0);
	int fd = make_data(PAGE);

	if (room == MAP_FAILED)
		skip("there is too little address space");
	for (size_t i = 0; i < 64; i++)
		CHECK(mmap(room + i * step, PAGE, PROT_WRITE, MAP_SHARED | MAP_FIXED, fd, 0) !=
		      MAP_FAILED);
	store_address(room + 63 * step);
	OK(munmap(room + 63 * step, PAGE));
	take_effect();
}

static void grow(int flags)
{
	int fd = make_data(MEBIBYTES(100));

	CHECK(pwrite(fd, "far", 3, (off_t)MEBIBYTES(2)) == 3);
	OK(close(fd));
	fd = OK(open("data", O_RDONLY));
	char *memory = mmap(NULL, PAGE, PROT_READ, flags, fd, (off_t)PAGE);

	OK(close(fd));
	OK(unlink("data"));
	memory = mremap(memory, PAGE, MEBIBYTES(3), MREMAP_MAYMOVE);
	CHECK(memory != MAP_FAILED && !strcmp(memory + MEBIBYTES(2) - PAGE, "far"));
}

CASE(read_only_mappings_grow)
{
	grow(MAP_PRIVATE);
	grow(MAP_SHARED);
}

CASE(read_only_file_stays_so)
{
	make_data(PAGE);
	char *memory = mmap(NULL, PAGE, PROT_READ, MAP_SHARED, OK(open("data", O_RDONLY)), 0);

	FAILS(mprotect(memory, PAGE, PROT_WRITE), EACCES);
}

static char *kept_back, *passed_on;

static void look_at_both(void)
{
	FAILS(msync(kept_back, PAGE, MS_ASYNC), ENOMEM);
	CHECK(*passed_on == 'p');
}

CASE(not_for_children)
{
	int fd = make_data(2 * PAGE);

	for (int i = 0; i < 2; i++) {
		kept_back = map(2 * PAGE, i ? MAP_SHARED : MAP_PRIVATE, i ? fd : -1);
		passed_on = kept_back + PAGE;
		*passed_on = 'p';
		OK(madvise(kept_back, 2 * PAGE, MADV_DONTFORK));
		OK(madvise(passed_on, PAGE, MADV_DOFORK));
		expect_exit(start_child(look_at_both), 0);
	}
}

/* For tests/mapped/outside.py. A follower keeps each of these until the leader's is gone. */
CASE(fills_memfds_in_turn)
{
	size_t size = MEBIBYTES(8);
	char order;

	for (int i = 0; i < 12; i++) {
		int fd = make_memfd(size);

		OK(munmap(memset(map(size, MAP_SHARED, fd), 1, size), size));
		OK(close(fd));
	}
	put(STDOUT_FILENO, "filled\n");
	OK(read(STDIN_FILENO, &order, 1));
}

/* For tests/mapped/outside.py. It makes no call that a follower's monitor would take as a cue. */
CASE(maps_much_for_a_while)
{
	size_t size = MEBIBYTES(24);
	char *bytes = make_pattern(size), *mappings[4], order;

	for (size_t i = 0; i < LENGTH(mappings); i++) {
		int fd = OK(memfd_create("large", 0));

		CHECK(write(fd, bytes, size) == (ssize_t)size);
		mappings[i] = map(size, MAP_PRIVATE, fd);
	}
	put(STDOUT_FILENO, "mapped\n");
	OK(read(STDIN_FILENO, &order, 1));
	for (size_t i = 0; i < LENGTH(mappings); i++)
		OK(munmap(mappings[i], size));
	OK(read(STDIN_FILENO, &order, 1));
}
