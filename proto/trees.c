#include "proto/plan.h"

static bool climbs(const char *path)
{
	for (; *path; path++)
		if (path[0] == '/' && path[1] == '.' && path[2] == '.' &&
		    (path[3] == '/' || !path[3]))
			return true;
	return false;
}

bool trees_hold(const struct trees *trees, const char *path)
{
	if (path[0] != '/' || climbs(path))
		return false;
	for (const char *tree = trees->paths; *tree; tree++) {
		size_t same = 0;

		while (tree[same] && tree[same] == path[same])
			same++;
		/* The root is the one tree that ends in a slash. */
		if (!tree[same] && (same == 1 || path[same] == '/' || !path[same]))
			return true;
		for (tree += same; *tree;)
			tree++;
	}
	return false;
}
