/* Mappings of memory and of files. */
#include "tests/programs/check.h"

static void expect_mapped(const char *memory, const char *text)
{
	consume(memory, strlen(text) + 1);
	CHECK(!strcmp(memory, text));
}

static const char *map_read_only(const char *path, size_t size, off_t offset)
{
	int fd = OK(open(path, O_RDONLY));
	char *memory = mmap(NULL, size, PROT_READ, MAP_SHARED, fd, offset);

	CHECK(memory != MAP_FAILED);
	OK(close(fd));
	return memory;
}

CASE(map_private)
{
	char *memory = map(PAGE, MAP_PRIVATE, make_file("file", "text"));

	memory[0] = 'n';
	expect_mapped(memory, "next");
	expect_file("file", "text");
}

CASE(map_large_at_offset)
{
	size_t size = MEBIBYTES(4);
	char *bytes = make_pattern(size);

	CHECK(write(make_file("file", ""), bytes, size) == (ssize_t)size);
	CHECK(!memcmp(map_read_only("file", size - PAGE, (off_t)PAGE), bytes + PAGE, size - PAGE));
}

CASE(map_shared)
{
	char *memory = map(PAGE, MAP_SHARED, make_file("file", "text"));
	const char *second = map_read_only("file", PAGE, 0);

	memory[0] = 'n';
	expect_mapped(second, "next");
	OK(msync(memory, PAGE, MS_SYNC));
	OK(munmap(memory, PAGE));
	expect_file("file", "next");
}

CASE(map_sees_write)
{
	int fd = make_file("file", "text");
	const char *memory = map_read_only("file", PAGE, 0);

	expect_mapped(memory, "text");
	put(fd, "n");
	expect_mapped(memory, "next");
	CHECK(pwrite(fd, " one", 4, 4) == 4);
	expect_mapped(memory, "next one");
	put(OK(open("file", O_WRONLY | O_APPEND)), "!");
	expect_mapped(memory, "next one!");
}

CASE(map_sees_truncate)
{
	int fd = make_file("file", "text");
	const char *memory = map_read_only("file", 2 * PAGE, 0);

	OK(ftruncate(fd, 2));
	OK(ftruncate(fd, (off_t)(2 * PAGE)));
	expect_mapped(memory, "te");
	expect_mapped(memory + PAGE, "");
}

CASE(map_unlinked)
{
	int fd = make_file("file", "old");

	OK(unlink("file"));
	make_file("file", "new");
	expect_mapped(map(PAGE, MAP_PRIVATE, fd), "old");
}

CASE(map_memfd)
{
	int fd = OK(memfd_create("scratch", MFD_ALLOW_SEALING));

	put(fd, "text");
	OK(fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK));
	FAILS(ftruncate(fd, 0), EPERM);
	*(char *)map(PAGE, MAP_SHARED, fd) = 'n';
	expect_mapped(map(PAGE, MAP_SHARED, fd), "next");
}

CASE(map_refused)
{
	make_file("file", "text");
	FAILS(mmap(NULL, PAGE, PROT_WRITE, MAP_SHARED, OK(open("file", O_RDONLY)), 0), EACCES);
	FAILS(mmap(NULL, PAGE, PROT_READ, MAP_SHARED, make_pipe().in, 0), ENODEV);
	FAILS(mmap(NULL, PAGE, PROT_READ, MAP_SHARED, 99, 0), EBADF);
}

CASE(anonymous_memory)
{
	char *memory = map(PAGE, MAP_PRIVATE, -1);
	int fixed = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED;

	memory[0] = 'a';
	memory = mremap(memory, PAGE, MEBIBYTES(16), MREMAP_MAYMOVE);
	CHECK(memory != MAP_FAILED);
	expect_mapped(memory, "a");
	OK(madvise(memory, PAGE, MADV_DONTNEED));
	expect_mapped(memory, "");
	OK(mprotect(memory, PAGE, PROT_NONE));
	CHECK(mmap(memory, PAGE, PROT_READ, fixed, -1, 0) == memory);
	expect_mapped(memory, "");
	OK(munmap(memory, MEBIBYTES(16)));
}

/* As an allocator does when it trims a mapping to an alignment. */
CASE(private_calls_differ)
{
	unsigned char count;

	fill_with_residue(&count, 1);
	while (count--)
		OK(munmap(map(PAGE, MAP_PRIVATE, -1), PAGE));
	consume("done", 4);
}

CASE(own_maps)
{
	char *stack = find_mapping("[stack]"), *frame = __builtin_frame_address(0);
	pthread_attr_t attributes;
	void *base;
	size_t size;

	CHECK(pthread_getattr_np(pthread_self(), &attributes) == 0);
	CHECK(pthread_attr_getstack(&attributes, &base, &size) == 0);
	CHECK(frame > (char *)base && frame < (char *)base + size);
	CHECK(stack && stack < frame && stack >= (char *)base);
}

CASE(map_shared_grows)
{
	int fd = make_file("file", "first");

	CHECK(pwrite(fd, "second", 6, (off_t)PAGE) == 6);
	char *memory = mremap(map(PAGE, MAP_SHARED, fd), PAGE, 2 * PAGE, MREMAP_MAYMOVE);

	CHECK(memory != MAP_FAILED);
	expect_mapped(memory, "first");
	expect_mapped(memory + PAGE, "second");
}
