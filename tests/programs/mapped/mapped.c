#include "tests/programs/mapped/mapped.h"

int make_data(size_t size)
{
	int fd = make_file("data", "");

	OK(ftruncate(fd, (off_t)size));
	return fd;
}

int make_memfd(size_t size)
{
	int fd = OK(memfd_create("scratch", 0));

	OK(ftruncate(fd, (off_t)size));
	return fd;
}

void store_address(void *at)
{
	*(void *volatile *)at = (void *)store_address;
}

bool holds_address(const void *at)
{
	return *(void *const volatile *)at == (void *)store_address;
}
