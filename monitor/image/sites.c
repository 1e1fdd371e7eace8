/*
 * Decides which call sites to patch. Instructions can be told apart only by decoding from a known
 * start, so a site qualifies if unwind data names the function that it lies in. musl has no
 * such data, and there decoding starts at the last exported function before the site.
 */
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "monitor/image/arbiter.h"
#include "monitor/image/elf.h"
#include "monitor/image/internal.h"

#define SYMBOLS_MAX 8192
#define STUB_DISTANCE_FROM_FIXED GIB
#define ZONE_ALIGNMENT (1UL << 40)
#define LIBRARY_ROOM (256 * MIB) /* Kept free for those that are loaded later. */

struct index_header {
	u8 version, frame_encoding, count_encoding, table_encoding;
	s32 frames;
	u32 count;
};

struct index_entry {
	s32 function, description;
};

/* The start of a frame description entry, as every 64-bit linker writes it. */
struct description {
	u32 length, common;
	s32 function;
	u32 size;
};

static u64 module_of(const struct image *image, u64 address)
{
	for (u64 i = 0; i < smaller(image->module_count, MODULES_MAX); i++)
		if (range_holds(image->modules[i], address))
			return image->modules[i].start;
	return 0;
}

static u64 segment_of(const struct task *task, u64 module, u32 type)
{
	Elf64_Ehdr file;
	Elf64_Phdr header;
	u64 bias = 0;
	bool has_bias = false;

	if (!module || !task_read(task, &file, module, sizeof(file)) ||
	    memcmp(file.e_ident, ELFMAG, SELFMAG) != 0)
		return 0;
	for (u64 i = 0; i < file.e_phnum; i++) {
		if (!task_read(task, &header, module + file.e_phoff + i * sizeof(header),
			       sizeof(header)))
			break;
		if (header.p_type == PT_LOAD && !has_bias) {
			bias = module - (header.p_vaddr & ~(page_size() - 1));
			has_bias = true;
		}
		if (header.p_type == type && has_bias)
			return bias + header.p_vaddr;
	}
	return 0;
}

struct range site_function(const struct task *task, u64 address)
{
	u64 index = segment_of(task, module_of(task->process->image, address), PT_GNU_EH_FRAME);
	struct index_entry entry, best = { 0 };
	struct description description;
	struct index_header header;

	if (!index || !task_read(task, &header, index, sizeof(header)) || header.version != 1 ||
	    header.count_encoding != DW_EH_PE_udata4 ||
	    header.table_encoding != (DW_EH_PE_datarel | DW_EH_PE_sdata4))
		return (struct range){ 0 };
	for (u64 low = 0, high = header.count; low < high;) {
		u64 middle = (low + high) / 2;

		if (!task_read(task, &entry, index + sizeof(header) + middle * sizeof(entry),
			       sizeof(entry)))
			return (struct range){ 0 };
		if (index + (u64)entry.function <= address) {
			best = entry;
			low = middle + 1;
		} else {
			high = middle;
		}
	}
	u64 function = index + (u64)best.function, at = index + (u64)best.description;

	if (!task_read(task, &description, at, sizeof(description)) ||
	    at + offsetof(struct description, function) + (u64)description.function != function ||
	    address - function >= description.size)
		return (struct range){ 0 };
	return (struct range){ function, function + description.size };
}

/* musl leaves these as they are in its file, counted from its start. */
static u64 dynamic_address(const struct task *task, u64 module, s64 tag)
{
	Elf64_Dyn entry;

	for (u64 at = segment_of(task, module, PT_DYNAMIC);
	     task_read(task, &entry, at, sizeof(entry)) && entry.d_tag; at += sizeof(entry))
		if (entry.d_tag == tag)
			return module + entry.d_un.d_ptr;
	return 0;
}

static u64 export_before(struct task *task, u64 module, u64 address)
{
	struct {
		u32 buckets, symbols;
	} hash;
	u64 best = 0;

	if (!task_read(task, &hash, dynamic_address(task, module, DT_HASH), sizeof(hash)) ||
	    !hash.symbols || hash.symbols > SYMBOLS_MAX)
		return 0;
	Elf64_Sym *symbols = task_keep(task, calloc(hash.symbols, sizeof(*symbols)));

	if (!task_read(task, symbols, dynamic_address(task, module, DT_SYMTAB),
		       hash.symbols * sizeof(*symbols)))
		return 0;
	for (const Elf64_Sym *symbol = symbols; symbol < symbols + hash.symbols; symbol++)
		if (ELF64_ST_TYPE(symbol->st_info) == STT_FUNC && symbol->st_shndx != SHN_UNDEF &&
		    module + symbol->st_value <= address)
			best = larger(best, module + symbol->st_value);
	return best;
}

/* Where to note a site that is new. NULL if it is not, or if no more sites can be patched. */
static u64 *free_place(struct image *image, u64 site)
{
	for (u64 i = 0; i < SITES_MAX; i++) {
		u64 *place = &image->sites[(site + i) % SITES_MAX];

		if (*place == site)
			break;
		if (!*place)
			return place;
	}
	return NULL;
}

bool site_is_due(struct task *task)
{
	struct process *process = task->process;
	u64 site = registers_pc(&task->tracee.site);

	return !arbiter_is_module() &&
	       plan_is_in_process(images.setup.plan, task->call.decoded.row) &&
	       !process->borrowed && !range_holds(process->image->loader, site) &&
	       !sanitizer_shares_site(task) && free_place(process->image, site);
}

void site_consider(struct task *task)
{
	struct process *process = task->process;
	u64 site = registers_pc(&task->tracee.site);

	if (!site_is_due(task))
		return;
	*free_place(process->image, site) = site;
	u64 function = site_function(task, site - 1).start;

	if (!function && range_holds(process->image->libc, site))
		function = export_before(task, process->image->libc.start, site - 1);
	if (function)
		patch_site(task, function);
}

static bool reaches(u64 from, u64 to, u64 reach)
{
	return larger(from, to) - smaller(from, to) < reach - STUB_AREA_SIZE;
}

u64 site_stub_space(struct task *task, u64 near, u64 reach, u64 size)
{
	struct range *areas = task->process->image->stubs, *area = areas;

	while (area < areas + STUB_AREAS_MAX && area->end &&
	       !(area->end - area->start >= size && reaches(near, area->start, reach)))
		area++;
	if (area == areas + STUB_AREAS_MAX)
		return 0;
	if (!area->end) {
		/* Below the libraries, whose addresses then do not depend on what was patched. */
		u64 hint =
			task->process->image->first_code - (u64)(area - areas + 1) * STUB_AREA_SIZE;

		/* The executable lies far from them. */
		if (!reaches(near, hint, reach))
			hint = (near + smaller(STUB_DISTANCE_FROM_FIXED, reach / 2)) &
			       ~(page_size() - 1);
		s64 start = TASK_CALL(task, SYS_mmap, hint, STUB_AREA_SIZE, PROT_READ | PROT_EXEC,
				      MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, ~0UL);

		if (is_error(start))
			return 0;
		*area = (struct range){ hint, hint + STUB_AREA_SIZE };
	}
	area->start += size;
	return area->start - size;
}

bool site_may_jump_to(const struct process *process, u64 site, u64 page)
{
	const struct image *image = process->image;

	return site / ZONE_ALIGNMENT == page / ZONE_ALIGNMENT && page >= MIB &&
	       (page + page_size() <= image->first_code - STUB_AREAS_MAX * STUB_AREA_SIZE ||
		page >= image->next_code + LIBRARY_ROOM);
}

u64 sites_patched(void)
{
	return images.patched;
}
