/*
 * Lays out a new image before any of it has run. The executable and the loader move into the
 * variant's own zone for code, so no code address is valid in two variants, whatever the kernel's
 * randomisation does. The stack, the heap and later mappings go where zones.c says.
 */
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "base/cleanup.h"
#include "monitor/image/internal.h"

#define HEADERS_MAX 64
#define NAMES_SIZE_MAX (128 * KIB)
#define START_MAPPINGS_MAX 64

/* What the kernel mapped at the exec, but for the stack. */
struct mappings {
	struct range vdso, vdso_data;
	size_t count;
	struct range ranges[START_MAPPINGS_MAX];
};

/*
 * Unloading is not seen, so a program that reloads its plug-ins fills the list. The first half
 * stays, since it holds the executable and the libraries that came with that.
 */
void layout_add_module(struct process *process, u64 start, u64 size)
{
	struct image *image = process->image;
	u64 place = image->module_count++, half = MODULES_MAX / 2;

	for (u64 i = 0; i < smaller(place, MODULES_MAX); i++)
		if (image->modules[i].start < start + size && start < image->modules[i].end)
			image->modules[i] = (struct range){ 0 };
	image->modules[place < half ? place : half + place % half] =
		(struct range){ start, start + size };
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

	if (!stack_read(task, &start))
		return;
	image->name = task_read_path(task, *auxiliary(&start, AT_EXECFN));
	image->identities = task_keep(task, malloc(sizeof(identities)));
	image->n_identities = COUNT_OF(identities);
	for (size_t i = 0; i < COUNT_OF(identities); i++)
		image->identities[i] = *auxiliary(&start, identities[i]);
}

/* In the leader itself this changes nothing. */
static void take_leaders_identity(struct start *start, const Dmvx__NewImage *image)
{
	for (size_t i = 0; i < smaller(image->n_identities, COUNT_OF(identities)); i++)
		*auxiliary(start, identities[i]) = image->identities[i];
}

static void list_mappings(struct task *task, struct start *start, struct mappings *mappings)
{
	AUTO_FCLOSE FILE *maps = tracee_open_proc(&task->tracee, "maps");
	struct range *data = &mappings->vdso_data;
	struct mapping mapping;

	while (mapping_next(maps, &mapping)) {
		if (!strcmp(mapping.name, "[stack]"))
			start->stack = mapping;
		else if (!strcmp(mapping.name, "[vdso]"))
			mappings->vdso = mapping.range;
		else if (!strncmp(mapping.name, "[vvar", strlen("[vvar")))
			*data = (struct range){ data->start ?: mapping.range.start,
						mapping.range.end };
		else if (mappings->count < START_MAPPINGS_MAX)
			mappings->ranges[mappings->count++] = mapping.range;
	}
}

static bool move_range(struct task *task, struct range range, u64 to)
{
	u64 size = range.end - range.start;

	return TASK_CALL(task, SYS_mremap, range.start, size, size, MREMAP_MAYMOVE | MREMAP_FIXED,
			 to) >= 0;
}

/* The vDSO would answer clock calls unseen, and its data is in the way of later mappings. */
static void drop_vdso(struct task *task, struct start *start, const struct mappings *mappings)
{
	struct range code = mappings->vdso, data = mappings->vdso_data;
	u64 size = code.end - code.start;

	if (size && ARCH_NEEDS_VDSO)
		move_range(task, code, layout_place_code(task->process, size, page_size()));
	else if (size && data.end == code.start)
		data.end = code.end;
	else if (size)
		TASK_CALL(task, SYS_munmap, code.start, size);
	if (data.end)
		TASK_CALL(task, SYS_munmap, data.start, data.end - data.start);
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

static bool overlap(struct range a, struct range b)
{
	return a.start < b.end && b.start < a.end;
}

/* From 6.17 on, Linux moves several mappings in one call. Before that it refuses, and moves none.
 */
static bool move_whole(struct task *task, const struct mappings *mappings, struct range span,
		       u64 shift)
{
	static bool was_refused;

	/* The kernel may have put those in a gap between two segments. */
	if (was_refused || overlap(span, mappings->vdso) || overlap(span, mappings->vdso_data))
		return false;
	was_refused = !move_range(task, span, span.start + shift) && !task->tracee.dead;
	return !was_refused;
}

static bool move_in_pieces(struct task *task, const struct mappings *mappings, struct range span,
			   u64 shift)
{
	for (size_t i = 0; i < mappings->count; i++) {
		struct range piece = { larger(mappings->ranges[i].start, span.start),
				       smaller(mappings->ranges[i].end, span.end) };

		if (piece.start < piece.end && !move_range(task, piece, piece.start + shift))
			return false;
	}
	return true;
}

typedef u64 place_fn(struct process *process, u64 size, u64 alignment);

/* Moves it, if it can be moved, and returns by how much. */
static u64 place_module(struct task *task, const struct mappings *mappings, u64 headers_at,
			u64 count, u64 bias, place_fn *place)
{
	u64 alignment;
	struct range span = loaded_span(task, headers_at, count, bias, &alignment);
	u64 size = span.end - span.start;
	u64 shift = bias ? place(task->process, size, alignment) - span.start : 0;

	if (shift && !move_whole(task, mappings, span, shift) &&
	    !move_in_pieces(task, mappings, span, shift))
		task_fail(task, "cannot move the code of %s", task->process->executable);
	layout_add_module(task->process, span.start + shift, size);
	return shift;
}

static u64 place_executable(struct task *task, struct start *start, const struct mappings *mappings)
{
	Elf64_Ehdr header = { .e_entry = *auxiliary(start, AT_ENTRY) };

	read_header(task, &header);
	u64 shift = place_module(
		task, mappings, *auxiliary(start, AT_PHDR), *auxiliary(start, AT_PHNUM),
		*auxiliary(start, AT_ENTRY) - header.e_entry, zone_place_executable);

	start->map.start_code += shift;
	start->map.end_code += shift;
	start->map.start_data += shift;
	start->map.end_data += shift;
	*auxiliary(start, AT_PHDR) += shift;
	*auxiliary(start, AT_ENTRY) += shift;
	return shift;
}

/* The names of a module's symbols lie in its first mapping. */
static bool has_symbol(struct task *task, u64 base, const struct mappings *mappings,
		       const char *symbol)
{
	size_t size = 0;

	for (size_t i = 0; i < mappings->count; i++)
		if (mappings->ranges[i].start == base)
			size = smaller(mappings->ranges[i].end - base, NAMES_SIZE_MAX);
	u8 *bytes = task_keep(task, malloc(size + 1));

	return task_read(task, bytes, base, size) &&
	       memmem(bytes, size, symbol, strlen(symbol) + 1);
}

static u64 place_loader(struct task *task, u64 *base, const struct mappings *mappings)
{
	struct image *image = task->process->image;
	bool is_only_loader = !has_symbol(task, *base, mappings, "__libc_start_main");
	Elf64_Ehdr header = { 0 };

	/* It is glibc's from 2.35 on, which calls set_tid_address() before any other code runs. */
	image->counter_is_free = is_only_loader && has_symbol(task, *base, mappings, "__rseq_size");
	task_read(task, &header, *base, sizeof(header));
	u64 shift = place_module(task, mappings, *base + header.e_phoff, header.e_phnum, *base,
				 layout_place_code);

	*base += shift;
	/* musl's is libc too, so its calls cannot be private. It is treated as a static program. */
	*(is_only_loader ? &image->loader : &image->libc) = image->modules[image->module_count - 1];
	return shift;
}

static void arrange_code(struct task *task, struct start *start, const struct mappings *mappings)
{
	u64 shift = place_executable(task, start, mappings);

	if (*auxiliary(start, AT_BASE))
		shift = place_loader(task, auxiliary(start, AT_BASE), mappings);
	registers_jump(&task->tracee.site, registers_pc(&task->tracee.site) + shift);
	drop_vdso(task, start, mappings);
}

static void arrange_data(struct task *task, struct start *start, const Dmvx__NewImage *image)
{
	struct data_layout layout = zone_place_data(image->stream, image->path);

	if (!stack_move(task, start, &layout, image->name ? image->name : "")) {
		task_fail(task, "cannot move the stack of %s", task->process->executable);
		return;
	}
	task->process->image->same_low = layout.agrees;
	start->map.start_brk = start->map.brk = layout.heap;
	bases_write(task, start);
	bases_set_mappings(task, &layout);
}

void layout_arrange(struct task *task, const Dmvx__NewImage *image)
{
	struct mappings mappings = { 0 };
	struct start start = { 0 };

	if (!stack_read(task, &start) || !bases_read(task, &start.map)) {
		task_fail(task, "cannot read the stack of %s", task->process->executable);
		return;
	}
	task->process->image->exec = image->stream;
	take_leaders_identity(&start, image);
	cpu_hide_features(task, auxiliary(&start, AT_HWCAP), auxiliary(&start, AT_HWCAP2));
	list_mappings(task, &start, &mappings);
	arrange_code(task, &start, &mappings);
	image_set_counter(task);
	arrange_data(task, &start, image);
}
