/*
 * Every variant loads this where a follower or a replay may be another build,
 * whose malloc is a sanitizer's.
 *
 * glibc's allocator makes a few calls that are recorded, and such a follower would never make them.
 * It draws a random key when it starts, so it is started here in every variant, before any other
 * constructor can allocate. It reads settings from /proc and /sys for threads' arenas, so it gets
 * only one: threads take turns anyway.
 */
#include <malloc.h>

/* glibc's own, which no other allocator intercepts. */
int glibc_mallopt(int parameter, int value) __asm__("__libc_mallopt");

__attribute__((constructor)) static void start_allocator(void)
{
	glibc_mallopt(M_ARENA_MAX, 1);
}
