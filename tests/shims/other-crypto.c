/* A second libcrypto, which calls itself through its exported names while it holds its lock. */
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

static bool locked, adopted;

int RAND_set_rand_method(const void *method)
{
	if (locked)
		abort();
	adopted = method;
	return 1;
}

int RAND_status(void)
{
	return 1;
}

__attribute__((constructor)) static void start(void)
{
	locked = true;
	locked = !RAND_status();
}

int RAND_bytes(unsigned char *bytes, int size)
{
	memset(bytes, 0x22, size);
	return adopted;
}
