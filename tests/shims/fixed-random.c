/* Preloaded: gives every run the same "random" bytes, as replication gives them to variants. */
#include <errno.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/random.h>

/* Every other call is interrupted and the rest are short, which callers must cope with. */
ssize_t getrandom(void *buffer, size_t size, unsigned flags)
{
	static unsigned short state[3];
	static bool interrupt;

	(void)flags;
	interrupt = !interrupt;
	if (interrupt) {
		errno = EINTR;
		return -1;
	}
	size = size < 5 ? size : 5;
	for (size_t i = 0; i < size; i++)
		((unsigned char *)buffer)[i] = (unsigned char)(nrand48(state) >> 8);
	return (ssize_t)size;
}
