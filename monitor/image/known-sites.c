/*
 * The call sites that each executable has used so far in this run. A new process would otherwise
 * trap once at every one of them.
 *
 * These are only hints. One process could plant a false one for a more privileged process, so each
 * is looked up and decoded afresh in the image that is to be patched. At worst a hint gets a real
 * call site patched that is never used.
 */
#include <stdlib.h>

#include "monitor/image/internal.h"

#define PROGRAMS_MAX 64
#define KNOWN_MAX 128

struct site_hint {
	u64 module; /* Its place in the order of loading. */
	u64 module_size, offset;
};

static struct program {
	char *executable;
	unsigned count;
	struct site_hint sites[KNOWN_MAX];
} programs[PROGRAMS_MAX];

static struct program *program_of(const struct process *process)
{
	for (struct program *program = programs; program < programs + PROGRAMS_MAX; program++)
		if (program->executable && !strcmp(program->executable, process->executable))
			return program;
	return NULL;
}

/* In place of the oldest. */
static struct program *add_program(const struct process *process)
{
	static unsigned added;
	struct program *program = &programs[added++ % PROGRAMS_MAX];

	free(program->executable);
	program->executable = must(strdup(process->executable));
	program->count = 0;
	return program;
}

void known_sites_add(const struct process *process, u64 address)
{
	const struct range *module = module_of(process->image, address);
	struct program *program = program_of(process) ?: add_program(process);

	if (!module || program->count == KNOWN_MAX)
		return;
	struct site_hint site = { (u64)(module - process->image->modules),
				  module->end - module->start, address - module->start };

	for (unsigned i = 0; i < program->count; i++)
		if (!memcmp(&program->sites[i], &site, sizeof(site)))
			return;
	program->sites[program->count++] = site;
}

void known_sites_visit(struct task *task, void (*visit)(struct task *task, u64 address))
{
	const struct program *program = program_of(task->process);

	for (unsigned i = 0; program && i < program->count; i++) {
		const struct site_hint *site = &program->sites[i];
		struct range module = task->process->image->modules[site->module];

		if (module.end - module.start == site->module_size)
			visit(task, module.start + site->offset);
	}
}
