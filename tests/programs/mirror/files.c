/* Trees that each variant also writes in its own copy. They must behave like any other. */
#include <sys/uio.h>

#include "tests/programs/check.h"

#define MIRROR .options = "--set files.mirror=@"
#define NEVER_MISSES MIRROR, .counters = ".cache.misses == 0"

/* Too long to travel inline, so a follower reads it from its copy. */
#define BLOCK KIBIBYTES(64)
#define BLOCKS 16

static const char *block(int index)
{
	static char *pattern;

	pattern = pattern ?: make_pattern(BLOCKS * BLOCK);
	return pattern + index * BLOCK;
}

static void write_block(int fd, int index)
{
	CHECK(write(fd, block(index), BLOCK) == BLOCK);
}

static void expect_block(int fd, const char *wanted)
{
	static char bytes[BLOCK];

	CHECK(read(fd, bytes, BLOCK) == BLOCK);
	CHECK(!memcmp(bytes, wanted, BLOCK));
}

static int make_blocks(int count)
{
	int fd = make_file("file", "");

	for (int i = 0; i < count; i++)
		write_block(fd, i);
	return fd;
}

/* Opens the file anew. It holds just the blocks that these digits name, with zeros for a dot. */
static void expect_blocks(const char *digits)
{
	static const char zeros[BLOCK];
	int fd = OK(open("file", O_RDONLY));

	for (; *digits; digits++)
		expect_block(fd, *digits == '.' ? zeros : block(*digits - '0'));
	expect_end(fd);
}

CASE(write, NEVER_MISSES)
{
	int fd = make_blocks(4);

	OK(lseek(fd, BLOCK, SEEK_SET));
	expect_block(fd, block(1));
	write_block(fd, 9);
	expect_blocks("0193");
}

CASE(pwrite, NEVER_MISSES)
{
	int fd = make_blocks(2);

	CHECK(pwrite(fd, block(7), BLOCK, 4 * BLOCK) == BLOCK);
	CHECK(pwrite(fd, block(8), BLOCK, 0) == BLOCK);
	write_block(fd, 2);
	expect_blocks("812.7");
}

CASE(append, NEVER_MISSES)
{
	OK(close(make_blocks(2)));
	int fd = OK(open("file", O_WRONLY | O_APPEND));

	write_block(fd, 5);
	write_block(fd, 6);
	expect_blocks("0156");
}

CASE(truncate_at_open, NEVER_MISSES)
{
	make_blocks(4);
	CHECK(pwrite(make_file("file", ""), block(9), BLOCK, 2 * BLOCK) == BLOCK);
	expect_blocks("..9");
}

CASE(rename, NEVER_MISSES)
{
	int fd = make_file("next", "");

	make_blocks(1);
	write_block(fd, 5);
	OK(rename("next", "file"));
	expect_blocks("5");
}

/* The copy may not follow these, which must cost only speed. */
CASE(truncate_and_grow, MIRROR)
{
	int fd = make_blocks(4);

	OK(ftruncate(fd, BLOCK));
	expect_blocks("0");
	OK(ftruncate(fd, 3 * BLOCK));
	expect_blocks("0..");
}

CASE(other_writes, MIRROR)
{
	int fd = make_blocks(3);

	memcpy(map(BLOCK, MAP_SHARED, fd), block(7), BLOCK);
	CHECK(writev(fd, &(struct iovec){ (void *)block(8), BLOCK }, 1) == BLOCK);
	write_block(OK(dup(fd)), 9);
	write_block(fd, 4);
	expect_blocks("712894");
}

CASE(two_appenders, MIRROR)
{
	make_blocks(0);
	int first = OK(open("file", O_WRONLY | O_APPEND));
	int second = OK(open("file", O_WRONLY | O_APPEND));

	write_block(first, 1);
	write_block(second, 2);
	write_block(first, 3);
	expect_blocks("123");
}
