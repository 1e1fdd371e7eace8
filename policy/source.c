#include "policy/source.h"

#include <dirent.h>
#include <errno.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/home.h"
#include "policy/load.h"
#include "policy/nearest.h"

#define SHIPPED "share/dmvx/policies"
#define SUFFIX ".policy"

void source_each_shipped(void (*visit)(const char *name, void *context), void *context)
{
	AUTO_FREE char *folder = home_path(SHIPPED);
	AUTO_FREE struct dirent **entries = NULL;
	int count = scandir(folder, &entries, NULL, alphasort);

	for (int i = 0; i < count; i++) {
		char *suffix = strrchr(entries[i]->d_name, '.');

		if (suffix && !strcmp(suffix, SUFFIX)) {
			*suffix = '\0';
			visit(entries[i]->d_name, context);
		}
		free(entries[i]);
	}
}

static void offer(const char *name, void *nearest)
{
	nearest_offer(nearest, name);
}

/* A shipped name wins over a file: "nginx" in the working directory may well be the program. */
static char *locate(const struct nearest *shipped, const char *beside)
{
	const char *name = shipped->typed, *slash = beside ? strrchr(beside, '/') : NULL;

	if (*name && !strcasecmp(name, shipped->best)) {
		AUTO_FREE char *folder = home_path(SHIPPED);

		return text_format("%s/%s" SUFFIX, folder, shipped->best);
	}
	if (!slash || name[0] == '/')
		return must(strdup(name));
	return text_format("%.*s/%s", (int)(slash - beside), beside, name);
}

static bool check_text(const struct source *source, size_t size, struct error *error)
{
	const char *text = source->text, *nul = memchr(text, '\0', size);
	unsigned line = 1;

	if (size > POLICY_SIZE_MAX)
		return fail(error, "%s: larger than the limit of %d MiB for a policy", source->path,
			    POLICY_SIZE_MIB);
	if (!strncmp(text, "\xff\xfe", 2) || !strncmp(text, "\xfe\xff", 2))
		return fail(error, "%s:1: the file is UTF-16; save it as UTF-8", source->path);
	if (!nul)
		return true;
	for (; text < nul; text++)
		line += *text == '\n';
	return fail(error,
		    "%s:%u: a NUL byte, as in a binary or UTF-16 file; save it as UTF-8 text",
		    source->path, line);
}

static bool fetch(struct source *source, FILE *file, struct error *error)
{
	source->text = must(malloc(POLICY_SIZE_MAX + 2));
	size_t size = fread(source->text, 1, POLICY_SIZE_MAX + 1, file);

	if (ferror(file) || fstat(fileno(file), &source->status))
		return fail(error, "cannot read the policy %s: %m", source->path);
	source->text[size] = '\0';
	return check_text(source, size, error);
}

bool source_read(struct source *source, const char *name, const char *beside, struct error *error)
{
	struct nearest shipped = { .typed = name };

	source_each_shipped(offer, &shipped);
	*source = (struct source){ .path = locate(&shipped, beside) };
	AUTO_FCLOSE FILE *file = fopen(source->path, "re");

	if (file)
		return fetch(source, file, error);
	if (errno != ENOENT || strpbrk(name, "/.") || !shipped.best[0])
		return fail(error, "cannot read the policy %s: %m", source->path);
	if (nearest_is_close(&shipped))
		return nearest_fail(&shipped, "policy", error);
	return fail(error, "the policy \"%.200s\" is neither a file nor one of: %s", name,
		    shipped.offered);
}

void source_release(struct source *source)
{
	free(source->path);
	free(source->text);
}
