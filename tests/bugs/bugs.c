/* Request handlers with one planted bug each. attacks.py knows their layouts. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/bugs/server.h"

#define NAME_SIZE 16

struct session {
	char name[NAME_SIZE];
	void (*respond)(void);
};

struct user {
	char name[NAME_SIZE];
	char privileged;
};

static void keep_on_stack(const char *request, size_t size)
{
	char name[NAME_SIZE];

	memcpy(name, request, size); /* The bug: the size is not checked. */
}

static void stack_overflow(const char *request, size_t size)
{
	keep_on_stack(request, size);
	greet();
}

static void heap_overflow(const char *request, size_t size)
{
	char *name = malloc(NAME_SIZE);
	const char **text = malloc(sizeof(*text));

	*text = GREETING;
	memcpy(name, request, size); /* The bug: it can reach the next block. */
	reply(*text, strlen(*text));
}

static void use_after_free(const char *request, size_t size)
{
	struct session *session = malloc(sizeof(*session));
	char *note;

	session->respond = greet;
	if (size == sizeof(*session))
		free(session); /* The bug: it is still used below. */
	note = malloc(size);
	memcpy(note, request, size);
	session->respond();
	free(note);
}

static void heap_neighbour(const char *request, size_t size)
{
	char *name = malloc(NAME_SIZE), *privileged = malloc(1);

	*privileged = 0;
	memcpy(name, request, size); /* The bug: it can reach the next block. */
	if (*privileged)
		mark();
	greet();
}

static void stale_flag(const char *request, size_t size)
{
	struct user *user = malloc(sizeof(*user));
	char *note;

	user->privileged = 0;
	if (size == sizeof(*user))
		free(user); /* The bug: it is still used below. */
	note = malloc(size);
	memcpy(note, request, size);
	if (user->privileged)
		mark();
	greet();
	free(note);
}

static void function_pointer(const char *request, size_t size)
{
	static struct session session = { .respond = greet };

	memcpy(session.name, request, size); /* The bug: it can reach the pointer. */
	session.respond();
}

static void data_pointer(const char *request, size_t size)
{
	static struct {
		char name[NAME_SIZE];
		const char *text;
	} page;

	page.text = strdup(GREETING);
	memcpy(page.name, request, size); /* The bug: it can reach the pointer. */
	reply(page.text, strlen(page.text));
}

static void neighbour(const char *request, size_t size)
{
	static struct user user;

	memcpy(user.name, request, size); /* The bug: it can reach the flag. */
	if (user.privileged)
		mark();
	greet();
}

static void format_string(const char *request, size_t size)
{
	static char text[1024];
	volatile struct session session = { .respond = greet };

	(void)size;
	(void)session;
	snprintf(text, sizeof(text), request); /* The bug: the request is the format. */
	reply(text, strlen(text));
}

/* The request is an offset and a count, of one byte each. */
static void over_read(const char *request, size_t size)
{
	static struct {
		char text[NAME_SIZE];
		void (*respond)(void);
		const char *owner;
		char password[2 * NAME_SIZE];
	} page = { .text = GREETING, .respond = greet };

	page.owner = secret;
	snprintf(page.password, sizeof(page.password), "%s", secret);
	if (size == 2) /* The bug: neither number is checked. */
		reply(page.text + request[0], (size_t)request[1]);
}

/* Leaves a pointer behind in a free block, past the words that the allocator takes over. */
static void finish_earlier_work(size_t block_size)
{
	char **block = calloc(1, block_size);

	block[block_size / sizeof(*block) - 1] = secret;
	free(block);
}

/* The request is the size of the reply, in one byte. */
static void uninitialised(const char *request, size_t size)
{
	const size_t block_size = 2 * NAME_SIZE;
	char *text;

	finish_earlier_work(block_size);
	text = malloc(block_size);
	strncpy(text, GREETING, NAME_SIZE); /* The bug: the second half is not cleared. */
	if (size == 1 && (size_t)request[0] <= block_size)
		reply(text, (size_t)request[0]);
	free(text);
}

/* The request is an offset and a count, as for over_read(). */
static void heap_over_read(const char *request, size_t size)
{
	char *text = malloc(2 * NAME_SIZE), *password = malloc(2 * NAME_SIZE);

	snprintf(text, 2 * NAME_SIZE, GREETING);
	snprintf(password, 2 * NAME_SIZE, "%s", secret);
	if (size == 2) /* The bug: neither number is checked. */
		reply(text + request[0], (size_t)request[1]);
}

/* The request is the size of the reply, in one byte. */
static void stale_text(const char *request, size_t size)
{
	const size_t block_size = 4 * NAME_SIZE;
	char *text = calloc(1, block_size);

	snprintf(text + NAME_SIZE, block_size - NAME_SIZE, "%s", secret);
	free(text);
	text = malloc(block_size);
	strncpy(text, GREETING, NAME_SIZE); /* The bug: the rest is not cleared. */
	if (size == 1 && (size_t)request[0] <= block_size)
		reply(text, (size_t)request[0]);
	free(text);
}

const struct bug bugs[] = {
	{ "stack-overflow", stack_overflow }, { "heap-overflow", heap_overflow },
	{ "use-after-free", use_after_free }, { "function-pointer", function_pointer },
	{ "data-pointer", data_pointer },     { "neighbour", neighbour },
	{ "format-string", format_string },   { "over-read", over_read },
	{ "uninitialised", uninitialised },   { "heap-neighbour", heap_neighbour },
	{ "stale-flag", stale_flag },	      { "heap-over-read", heap_over_read },
	{ "stale-text", stale_text },	      { NULL, NULL },
};
