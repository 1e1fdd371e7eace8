/* A module for host.c that links other-crypto.c. */
int RAND_bytes(unsigned char *bytes, int size);

int by_other_library(unsigned char *bytes, int size)
{
	return RAND_bytes(bytes, size) == 1;
}
