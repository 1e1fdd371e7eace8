#include "monitor/run/observe-folders.h"

#include <search.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/error.h"
#include "report/log.h"

#define FOLDERS_MAX 4096

/* Whatever lies above a listed folder is listed too, so a full table still loses no write. */
static struct folder *folders;
static size_t count;
static void *by_path;

static int compare_paths(const void *a, const void *b)
{
	return strcmp(((const struct folder *)a)->path, ((const struct folder *)b)->path);
}

static struct folder *add(const char *path, struct folder *parent)
{
	struct folder *folder = &folders[count++];

	*folder = (struct folder){ .path = must(strdup(path)), .parent = parent };
	must(tsearch(folder, &by_path, compare_paths));
	return folder;
}

struct folder *folder_of(const char *file)
{
	AUTO_FREE char *path = must(strdup(file));

	if (!folders) {
		folders = must(calloc(FOLDERS_MAX, sizeof(*folders)));
		add("/", NULL);
	}
	struct folder *folder = folders;

	for (char *slash = path; (slash = strchr(slash + 1, '/')); *slash = '/') {
		*slash = '\0';
		struct folder **found =
			tfind(&(struct folder){ .path = path }, &by_path, compare_paths);

		if (!found && count == FOLDERS_MAX)
			break;
		folder = found ? *found : add(path, folder);
	}
	return folder;
}

void folder_mark_written(struct folder *folder)
{
	for (; folder; folder = folder->parent)
		folder->written = true;
}

json_t *folders_json(void)
{
	json_t *list = must(json_array());

	for (size_t i = 0; i < count; i++) {
		const struct folder *folder = &folders[i];
		json_int_t parent = folder->parent ? folder->parent - folders : 0;

		json_array_append_new(
			list, json_pack("{so sI sI sI sI sb sb}", "path", log_text(folder->path),
					"parent", parent, "opens", folder->opens, "indirect_opens",
					folder->indirect_opens, "bytes", folder->bytes, "written",
					folder->written, "rereads_own", folder->rereads_own));
	}
	return list;
}
