/* The same digest, compiled for AVX2. */
#define digest_compute digest_compute_wide
#include "engine/digest.c" /* NOLINT(bugprone-suspicious-include) */
