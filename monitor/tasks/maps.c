#include "monitor/tasks/maps.h"

#include "base/cleanup.h"

bool mapping_next(FILE *maps, struct mapping *mapping)
{
	AUTO_FREE char *line = NULL;
	char rights[5], *rest;
	size_t room = 0;

	if (!maps || getline(&line, &room, maps) < 0)
		return false;
	mapping->range.start = strtoull(line, &rest, 16);
	mapping->range.end = strtoull(rest + 1, &rest, 16);
	mapping->name[0] = '\0';
	if (sscanf(rest, "%4s %*s %*s %*s %255[^\n]", rights, mapping->name) < 1)
		return false;
	mapping->offset = strtoull(rest + sizeof(rights), NULL, 16);
	mapping->readable = rights[0] == 'r';
	mapping->writable = rights[1] == 'w';
	mapping->executable = rights[2] == 'x';
	mapping->shared = rights[3] == 's';
	return true;
}
