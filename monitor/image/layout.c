/*
 * Disjoint code layouts. Each variant has a zone of the address space, and all its code goes there:
 * the monitor moves the executable and the loader before they have run, and places what is mapped
 * later. So no code address is valid in two variants, whatever the kernel's randomisation does.
 */
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "base/cleanup.h"
#include "base/random.h"
#include "monitor/image/elf.h"
#include "monitor/image/internal.h"
#include "monitor/tasks/maps.h"

#define ZONE_SIZE (1UL << 40)
#define FIRST_ZONE (0x20 * ZONE_SIZE)
#define GAP_PAGES_MAX 256
#define AUXILIARY_MAX 64
#define HEADERS_MAX 64
#define START_MAPPINGS_MAX 64
#define STACK_STEP (64 * KIB)

/* The vectors at the start of a new stack. */
struct start {
	u64 auxiliary_at;
	size_t count;
	Elf64_auxv_t auxiliary[AUXILIARY_MAX];
};

struct mappings {
	size_t count;
	struct range ranges[START_MAPPINGS_MAX];
};

u64 layout_place_code(struct process *process, u64 size, u64 alignment)
{
	u64 zone = FIRST_ZONE + images.setup.variant * ZONE_SIZE,
	    *next = &process->image->next_code;

	if (!*next || size > ZONE_SIZE / 4 || *next > zone + ZONE_SIZE / 2)
		*next = zone + random_below(ZONE_SIZE / 4 / page_size()) * page_size();
	/* The gap makes the distance between two libraries differ too. */
	u64 place = ROUND_UP(*next + random_below(GAP_PAGES_MAX) * page_size(), alignment);

	*next = place + ROUND_UP(smaller(size, ZONE_SIZE / 4), page_size());
	return place;
}

void layout_add_module(struct process *process, u64 start, u64 size)
{
	struct image *image = process->image;

	image->modules[image->module_count++ % MODULES_MAX] = (struct range){ start, start + size };
}

static bool read_start(const struct task *task, struct start *start)
{
	u64 at = registers_sp(&task->tracee.site), word = 0;

	task_read(task, &word, at, sizeof(word));
	at += (word + 2) * sizeof(word);
	while (task_read(task, &word, at, sizeof(word)) && word)
		at += sizeof(word);
	start->auxiliary_at = at + sizeof(word);
	for (start->count = 0; start->count < AUXILIARY_MAX;) {
		Elf64_auxv_t *entry = &start->auxiliary[start->count];

		if (!task_read(task, entry, start->auxiliary_at + start->count++ * sizeof(*entry),
			       sizeof(*entry)))
			break;
		if (entry->a_type == AT_NULL)
			return true;
	}
	return false;
}

/* An entry that the kernel did not give reads as 0, and writing it changes nothing. */
static u64 *auxiliary(struct start *start, u64 type)
{
	static u64 absent;

	for (size_t i = 0; i < start->count; i++)
		if (start->auxiliary[i].a_type == type)
			return &start->auxiliary[i].a_un.a_val;
	absent = 0;
	return &absent;
}

static const u64 identities[] = { AT_UID, AT_EUID, AT_GID, AT_EGID, AT_SECURE };

static bool read_header(const struct task *task, Elf64_Ehdr *header)
{
	AUTO_FCLOSE FILE *file = tracee_open_proc(&task->tracee, "exe");

	return file && fread(header, sizeof(*header), 1, file) == 1;
}

void layout_describe(struct task *task, Dmvx__NewImage *image)
{
	struct start start;
	Elf64_Ehdr header;

	if (read_header(task, &header) && header.e_type == ET_EXEC && image->path)
		notice("%s is not position-independent (PIE), so its own code has the same "
		       "addresses in every variant",
		       image->path);

	if (!read_start(task, &start))
		return;
	image->name = task_read_path(task, *auxiliary(&start, AT_EXECFN));
	image->identities = task_keep(task, malloc(sizeof(identities)));
	image->n_identities = COUNT_OF(identities);
	for (size_t i = 0; i < COUNT_OF(identities); i++)
		image->identities[i] = *auxiliary(&start, identities[i]);
}

/* In the leader itself this changes nothing. */
static void take_leaders_identity(struct task *task, struct start *start,
				  const Dmvx__NewImage *image)
{
	for (size_t i = 0; i < smaller(image->n_identities, COUNT_OF(identities)); i++)
		*auxiliary(start, identities[i]) = image->identities[i];
	/* The exec was given a name at least this long. */
	if (image->name)
		task_write(task, *auxiliary(start, AT_EXECFN), image->name,
			   strlen(image->name) + 1);
}

static void move_or_unmap_vdso(struct task *task, u64 start, u64 size)
{
	if (ARCH_NEEDS_VDSO)
		TASK_CALL(task, SYS_mremap, start, size, size, MREMAP_MAYMOVE | MREMAP_FIXED,
			  layout_place_code(task->process, size, page_size()));
	else
		TASK_CALL(task, SYS_munmap, start, size);
}

/* The vDSO would answer clock calls unseen. The rest are listed for moving. */
static void drop_vdso(struct task *task, struct start *start, struct mappings *others)
{
	AUTO_FCLOSE FILE *maps = tracee_open_proc(&task->tracee, "maps");
	struct range vdso = { 0 };
	struct mapping mapping;

	for (others->count = 0; mapping_next(maps, &mapping);) {
		if (!strcmp(mapping.name, "[vdso]"))
			vdso = mapping.range;
		else if (others->count < START_MAPPINGS_MAX)
			others->ranges[others->count++] = mapping.range;
	}
	if (vdso.end)
		move_or_unmap_vdso(task, vdso.start, vdso.end - vdso.start);
	for (size_t i = 0; i < start->count; i++)
		if (start->auxiliary[i].a_type == AT_SYSINFO_EHDR)
			start->auxiliary[i] = (Elf64_auxv_t){ .a_type = AT_IGNORE };
}

static struct range loaded_span(struct task *task, u64 headers_at, u64 count, u64 bias,
				u64 *alignment)
{
	struct range span = { UINT64_MAX, 0 };
	Elf64_Phdr headers[HEADERS_MAX];

	*alignment = page_size();
	if (count > HEADERS_MAX ||
	    !task_read(task, headers, headers_at, count * sizeof(headers[0])))
		return (struct range){ 0 };
	for (const Elf64_Phdr *header = headers; header < headers + count; header++) {
		if (header->p_type != PT_LOAD)
			continue;
		span.start = smaller(span.start, (bias + header->p_vaddr) & ~(page_size() - 1));
		span.end = larger(span.end,
				  ROUND_UP(bias + header->p_vaddr + header->p_memsz, page_size()));
		*alignment = smaller(larger(*alignment, header->p_align), GIB);
	}
	return span;
}

/* Moves it, if it can be moved, and returns by how much. */
static u64 place_module(struct task *task, const struct mappings *mappings, u64 headers_at,
			u64 count, u64 bias)
{
	u64 alignment;
	struct range span = loaded_span(task, headers_at, count, bias, &alignment);
	u64 size = span.end - span.start;
	u64 shift = bias ? layout_place_code(task->process, size, alignment) - span.start : 0;

	for (size_t i = 0; shift && i < mappings->count; i++) {
		u64 from = larger(mappings->ranges[i].start, span.start);
		u64 end = smaller(mappings->ranges[i].end, span.end);

		if (from < end && TASK_CALL(task, SYS_mremap, from, end - from, end - from,
					    MREMAP_MAYMOVE | MREMAP_FIXED, from + shift) < 0)
			task_fail(task, "cannot move the code of %s", task->process->executable);
	}
	layout_add_module(task->process, span.start + shift, size);
	return shift;
}

static u64 place_executable(struct task *task, struct start *start, const struct mappings *mappings)
{
	Elf64_Ehdr header = { .e_entry = *auxiliary(start, AT_ENTRY) };

	read_header(task, &header);
	u64 shift = place_module(task, mappings, *auxiliary(start, AT_PHDR),
				 *auxiliary(start, AT_PHNUM),
				 *auxiliary(start, AT_ENTRY) - header.e_entry);

	*auxiliary(start, AT_PHDR) += shift;
	*auxiliary(start, AT_ENTRY) += shift;
	return shift;
}

static u64 place_loader(struct task *task, u64 *base, const struct mappings *mappings)
{
	struct image *image = task->process->image;
	Elf64_Ehdr header = { 0 };

	task_read(task, &header, *base, sizeof(header));
	u64 shift = place_module(task, mappings, *base + header.e_phoff, header.e_phnum, *base);

	*base += shift;
	image->loader = image->modules[image->module_count - 1];
	return shift;
}

/* With equal data addresses, the length of a name must not decide where the stack starts. */
static void align_stack(struct task *task, const struct start *start)
{
	u64 from = registers_sp(&task->tracee.site), to = (from - page_size()) & ~(STACK_STEP - 1);
	u64 size = start->auxiliary_at + start->count * sizeof(start->auxiliary[0]) - from;
	u8 *vectors = task_keep(task, malloc(size));

	if (task_read(task, vectors, from, size) && task_write(task, to, vectors, size))
		registers_set_sp(&task->tracee.site, to);
}

void layout_arrange(struct task *task, const Dmvx__NewImage *image)
{
	struct mappings mappings;
	struct start start;

	if (!read_start(task, &start)) {
		task_fail(task, "cannot read the stack of %s", task->process->executable);
		return;
	}

	take_leaders_identity(task, &start, image);
	drop_vdso(task, &start, &mappings);
	/* On AArch64 each exec turns this off, and kernels before 6.12 refuse it. */
	TASK_CALL(task, SYS_prctl, PR_SET_TSC, PR_TSC_SIGSEGV);
	cpu_hide_features(task, auxiliary(&start, AT_HWCAP), auxiliary(&start, AT_HWCAP2));
	u64 shift = place_executable(task, &start, &mappings);

	if (*auxiliary(&start, AT_BASE))
		shift = place_loader(task, auxiliary(&start, AT_BASE), &mappings);
	registers_jump(&task->tracee.site, registers_pc(&task->tracee.site) + shift);
	task_write(task, start.auxiliary_at, start.auxiliary,
		   start.count * sizeof(start.auxiliary[0]));
	if (images.setup.policy->same_data)
		align_stack(task, &start);
}
