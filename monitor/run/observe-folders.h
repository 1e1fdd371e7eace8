/* What the observed program did in each directory, in bounded memory. For monitor/observe.c. */
#pragma once

#include <jansson.h>

#include "base/types.h"

struct folder {
	char *path;
	struct folder *parent;
	u64 opens;	    /* Read-only, and named so that a local tree would hold them. */
	u64 indirect_opens; /* Read-only, but by a relative path or through a link. */
	u64 bytes;
	bool rereads_own; /* It opened one of its own files here, as files.own means it, to read. */
	bool written;	  /* Here or anywhere below. */
};

/* The folder of a file with that resolved path. Once the table is full, the nearest one above. */
struct folder *folder_of(const char *file);

void folder_mark_written(struct folder *folder);

/* Every folder comes after its parent. */
json_t *folders_json(void);
