/*
 * A new image's stack. The kernel's is read, thrown away and built again at the chosen place, in a
 * form in which no address depends on the host's kernel or on the name of a follower's own file.
 *
 * From the top down it holds the strings, a random gap, the extras, and then the vectors.
 */
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "monitor/image/internal.h"

#define STACK_ALIGNMENT 16UL
#define STACK_SPARE (128 * KIB) /* As much as the kernel maps ahead. */

/* What the auxiliary vector points at. */
struct extras {
	struct random_bytes random;
	char platform[32];
};

/* The new stack, as the monitor builds it. */
struct draft {
	struct range range;
	u8 *bytes;
};

static bool read_auxiliary(const struct task *task, struct start *start, u64 at)
{
	for (start->count = 0; start->count < AUXILIARY_MAX - 1; at += sizeof(Elf64_auxv_t)) {
		Elf64_auxv_t *entry = &start->auxiliary[start->count++];

		if (!task_read(task, entry, at, sizeof(*entry)))
			break;
		if (entry->a_type == AT_NULL)
			return true;
	}
	return false;
}

bool stack_read(const struct task *task, struct start *start)
{
	u64 sp = registers_sp(&task->tracee.site), at = sp, word = 0;

	task_read(task, &word, at, sizeof(word));
	at += (word + 2) * sizeof(word);
	while (task_read(task, &word, at, sizeof(word)) && word)
		at += sizeof(word);
	start->words = (at - sp) / sizeof(word) + 1;
	return read_auxiliary(task, start, at + sizeof(word));
}

u64 *auxiliary(struct start *start, u64 type)
{
	static u64 absent;

	for (size_t i = 0; i < start->count; i++)
		if (start->auxiliary[i].a_type == type)
			return &start->auxiliary[i].a_un.a_val;
	absent = 0;
	return &absent;
}

static void *in_draft(const struct draft *draft, u64 address)
{
	return draft->bytes + (address - draft->range.start);
}

/* The arguments and the environment: their strings, and the vectors that point at them. */
static bool copy_strings(struct task *task, struct start *start, const struct draft *draft, u64 to)
{
	struct prctl_mm_map *map = &start->map;
	u64 shift = to - map->arg_start, *words = in_draft(draft, map->start_stack);

	if (!task_read(task, in_draft(draft, to), map->arg_start, map->env_end - map->arg_start) ||
	    !task_read(task, words, registers_sp(&task->tracee.site), start->words * sizeof(u64)))
		return false;
	for (size_t i = 1; i < start->words; i++)
		words[i] += words[i] ? shift : 0;
	map->arg_start += shift;
	map->arg_end += shift;
	map->env_start += shift;
	map->env_end += shift;
	return true;
}

static void fill_extras(struct task *task, struct start *start, const struct draft *draft, u64 at)
{
	const char *platform = task_read_path(task, *auxiliary(start, AT_PLATFORM));
	struct extras *extras = in_draft(draft, at);

	snprintf(extras->platform, sizeof(extras->platform), "%s", platform ? platform : "");
	*auxiliary(start, AT_PLATFORM) = at + offsetof(struct extras, platform);
	random_bytes_draw(task->process->image, &extras->random);
	*auxiliary(start, AT_RANDOM) = at + offsetof(struct extras, random.common);
	task->process->image->own_random.bytes = at + offsetof(struct extras, random.own);
}

/* The vector gains a last entry, which random-bytes.c explains. The zeros after it end it. */
static void copy_auxiliary(struct image *image, const struct start *start,
			   const struct draft *draft)
{
	u64 at = start->map.start_stack + start->words * sizeof(u64);
	Elf64_auxv_t *vector = in_draft(draft, at);
	size_t last = start->count - 1;

	memcpy(vector, start->auxiliary, last * sizeof(*vector));
	vector[last] = (Elf64_auxv_t){ AT_RANDOM, { image->own_random.bytes } };
	image->own_random.entry = at + last * sizeof(*vector);
}

/* The old one goes first, so that the two never count against a limit together. */
static bool replace(struct task *task, const struct mapping *old, const struct draft *draft)
{
	u64 start = (draft->range.start - STACK_SPARE) & -page_size(), end = draft->range.end;

	TASK_CALL(task, SYS_munmap, old->range.start, old->range.end - old->range.start);
	s64 result =
		TASK_CALL(task, SYS_mmap, start, end - start,
			  PROT_READ | PROT_WRITE | (old->executable ? PROT_EXEC : 0),
			  MAP_PRIVATE | MAP_ANONYMOUS | MAP_GROWSDOWN | MAP_FIXED_NOREPLACE, ~0UL);

	return !is_error(result) &&
	       task_write(task, draft->range.start, draft->bytes, end - draft->range.start);
}

bool stack_move(struct task *task, struct start *start, const struct data_layout *layout,
		const char *name)
{
	struct prctl_mm_map *map = &start->map;
	u64 name_at = layout->stack - sizeof(u64) - (strlen(name) + 1);
	u64 strings = name_at - (map->env_end - map->arg_start);
	u64 extras = (strings - layout->stack_gap - sizeof(struct extras)) & -STACK_ALIGNMENT;
	/* With room for the longest auxiliary vector, since kernels differ in its length. */
	u64 sp =
		(extras - sizeof(start->auxiliary) - start->words * sizeof(u64)) & -STACK_ALIGNMENT;
	struct draft draft = { .range = { sp, layout->stack } };

	draft.bytes = task_keep(task, calloc(1, draft.range.end - draft.range.start));
	map->start_stack = sp;
	if (!copy_strings(task, start, &draft, strings))
		return false;
	memcpy(in_draft(&draft, name_at), name, strlen(name) + 1);
	*auxiliary(start, AT_EXECFN) = name_at;
	fill_extras(task, start, &draft, extras);
	copy_auxiliary(task->process->image, start, &draft);
	registers_set_sp(&task->tracee.site, sp);
	return replace(task, &start->stack, &draft);
}
