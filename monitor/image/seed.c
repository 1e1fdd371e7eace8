#define OPENSSL_API_COMPAT 10100 /* This interface needs no providers loaded. */
#include "monitor/image/seed.h"

#include <openssl/sha.h>
#include <stdlib.h>
#include <string.h>

struct seed seed_make(void)
{
	struct seed seed;

	arc4random_buf(seed.bytes, sizeof(seed.bytes));
	return seed;
}

u64 seed_draw(const struct seed *seed, enum purpose purpose, u32 exec, u64 index)
{
	const u64 use[] = { purpose, exec, index };
	u8 digest[SHA256_DIGEST_LENGTH];
	SHA256_CTX context;
	u64 number;

	SHA256_Init(&context);
	SHA256_Update(&context, seed->bytes, sizeof(seed->bytes));
	SHA256_Update(&context, use, sizeof(use));
	SHA256_Final(digest, &context);
	memcpy(&number, digest, sizeof(number));
	return number;
}
