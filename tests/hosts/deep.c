/* A module whose constructor prints a temporary name, and bytes from OpenSSL. */
#include <openssl/rand.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

__attribute__((constructor)) static void print_random_things(void)
{
	char name[] = "/tmp/deep-XXXXXX";
	unsigned long number;

	if (mkstemp(name) < 0 || unlink(name) || RAND_bytes((void *)&number, sizeof(number)) != 1)
		exit(1);
	dprintf(STDOUT_FILENO, "%s %lx\n", name, number);
}
