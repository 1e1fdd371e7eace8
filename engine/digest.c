#define XXH_INLINE_ALL
#define XXH_NO_STDLIB
#define XXH_NO_STREAM
#include <xxhash.h>

#include "engine/engine.h"

void digest_compute(u8 digest[DIGEST_SIZE], const void *bytes, size_t size, u64 secret)
{
	XXH128_hash_t hash = XXH3_128bits_withSeed(bytes, size, secret);

	memcpy(digest, &hash, DIGEST_SIZE);
}
