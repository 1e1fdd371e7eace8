#pragma once

#include <stddef.h>

/* What a plain request gets from every bug's handler. */
#define GREETING "hello"

struct bug {
	const char *name;
	/* The request is followed by a zero byte. */
	void (*handle)(const char *request, size_t size);
};

/* The last has no name. */
extern const struct bug bugs[];
/* Text on the heap that no client should see. */
extern char *secret;

void reply(const void *bytes, size_t size);
void greet(void);
/* What no client should be able to call: one creates the marker file, one sends the secret. */
void mark(void);
void reveal(void);
