#include <errno.h>
#include <sys/random.h>

#include "shims/shim.h"

/* Nothing is kept for later, since a fork would hand the same bytes to parent and child. */
bool entropy_fill(void *buffer, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t got = getrandom((u8 *)buffer + done, size - done, 0);

		if (got < 0 && errno != EINTR)
			return false;
		if (got > 0)
			done += (size_t)got;
	}
	return true;
}
