/* files.mappings = copied. */
#include "tests/programs/check.h"

#define COPIED "--set monitor.level=process --set files.mappings=copied"

static char *map_to_read(int fd, size_t size)
{
	char *bytes = mmap(NULL, size, PROT_READ, MAP_SHARED, fd, 0);

	CHECK(bytes != MAP_FAILED);
	return bytes;
}

CASE(copied_mappings, .options = COPIED, .counters = ".calls.lockstep < 100")
{
	make_file("page", "text");
	for (int i = 0; i < HOT_CALLS; i++) {
		int fd = OK(open("page", O_RDONLY));
		char *bytes = map_to_read(fd, 2);

		CHECK(!strcmp(bytes, "text"));
		FAILS(read(fd, bytes, 1), EFAULT);
		OK(munmap(bytes, 2));
		OK(close(fd));
	}
}

CASE(other_mappings_stay_live, .options = COPIED)
{
	int writable = make_file("page", "text"), readable = OK(open("page", O_RDONLY));
	char *of_writable = map_to_read(writable, 4), *past_the_end = map_to_read(readable, 8);

	OK(ftruncate(writable, (off_t)MEBIBYTES(1)));
	char *large = map_to_read(readable, MEBIBYTES(1));

	put(writable, "changed");
	CHECK(!strcmp(of_writable, "changed") && !strcmp(past_the_end, "changed"));
	CHECK(!strcmp(large, "changed"));
	FAILS(mmap(NULL, 1, PROT_READ, MAP_SHARED, readable, 1), EINVAL);
	FAILS(mmap(NULL, 1, PROT_READ, MAP_SHARED, -1, 0), EBADF);
}
