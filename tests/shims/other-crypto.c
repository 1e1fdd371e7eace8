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

int OPENSSL_init_crypto(void)
{
	return 1;
}

__attribute__((constructor)) static void start(void)
{
	locked = true;
	locked = !OPENSSL_init_crypto();
}

int RAND_bytes(unsigned char *bytes, int size)
{
	memset(bytes, 0x22, size);
	return adopted;
}

int by_inner_calls(unsigned char *bytes, int size)
{
	return RAND_bytes(bytes, size / 2) && RAND_bytes(bytes + size / 2, size / 2);
}
