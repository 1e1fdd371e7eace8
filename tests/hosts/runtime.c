/*
 * usage: runtime STEP [ARGUMENT]
 *
 * Does one thing that depends on how libc starts or loads. It is built on glibc and on musl.
 */
#include <dlfcn.h>
#include <elf.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define HOT_CALLS 1000

/* The thread's header holds the canary in its word 5 and, with glibc, the pointer guard in 6. */
static int print_thread_word(int index)
{
	return printf("%016lx\n", ((unsigned long *)__builtin_thread_pointer())[index]) < 0;
}

static int print_random(const unsigned long *words)
{
	return printf("%016lx %016lx\n", words[0], words[1]) < 0;
}

/* As Go does it. */
static const unsigned long *last_random_entry(char **environment)
{
	const unsigned long *found = NULL;

	while (*environment++)
		;
	for (const Elf64_auxv_t *entry = (void *)environment; entry->a_type; entry++)
		if (entry->a_type == AT_RANDOM)
			found = (void *)entry->a_un.a_val;
	return found;
}

static int print_size(const char *path)
{
	struct stat status;

	/* This comes first, because the monitor sees each write to a file that is still empty. */
	if (stat(path, &status) || dprintf(STDOUT_FILENO, "%ld\n", (long)status.st_size) < 0)
		return 1;
	for (int i = 0; i < HOT_CALLS; i++)
		if (stat(path, &status) || write(STDOUT_FILENO, "", 0))
			return 1;
	return 0;
}

static int use_library(const char *path, int prints_address)
{
	void *library = dlopen(path, RTLD_NOW);
	const char *(*greeting)(void) = library ? dlsym(library, "greeting") : NULL;

	if (!greeting)
		return 1;
	return (prints_address ? printf("%p\n", (void *)greeting) : puts(greeting())) < 0;
}

static int print_low_mapping(void)
{
#ifdef MAP_32BIT
	printf("%p\n", mmap(NULL, 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_32BIT, -1, 0));
#endif
	return 0;
}

int main(int argc, char **argv, char **environment)
{
	const char *step = argc > 1 ? argv[1] : "", *argument = argc > 2 ? argv[2] : "";

	if (!strcmp(step, "canary") || !strcmp(step, "guard"))
		return print_thread_word(step[0] == 'c' ? 5 : 6);
	if (!strcmp(step, "random"))
		return print_random((void *)getauxval(AT_RANDOM));
	if (!strcmp(step, "random-by-scan")) {
		const unsigned long *words = last_random_entry(environment);

		return getppid() < 0 || print_random(words);
	}
	if (!strcmp(step, "stat"))
		return print_size(argument);
	if (!strcmp(step, "call") || !strcmp(step, "address"))
		return use_library(argument, step[0] == 'a');
	return !strcmp(step, "low") ? print_low_mapping() : 2;
}
