/* Allocates and frees so much that jemalloc, if it is preloaded, often wants to know the time. */
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define LARGE (4 << 20)

static bool is_resident(void *page)
{
	unsigned char state = 0;

	mincore(page, 1, &state);
	return state & 1;
}

static void churn(unsigned rounds)
{
	for (unsigned i = 0; i < rounds; i++) {
		void *volatile block = malloc(64 << 10);

		free(block);
		if (i % 100 == 0)
			getppid();
	}
}

int main(int argc, char **argv)
{
	char *volatile large = aligned_alloc(LARGE, LARGE);

	memset(large, 1, LARGE);
	char *volatile last = large + LARGE - getpagesize();

	free(large);
	churn(200000);
	/* Not under dmvx: whether a page is resident is the variant's own matter. */
	return argc > 1 && !strcmp(argv[1], "returns-pages") && is_resident(last);
}
