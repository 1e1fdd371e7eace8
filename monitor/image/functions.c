/*
 * Finds the function around an address. Instructions can be told apart only by decoding from a
 * known start, so a site qualifies if unwind data names the function that it lies in. musl has no
 * such data, and there decoding starts at the last exported function before the site.
 */
#include <stdlib.h>

#include "monitor/image/internal.h"

#define SYMBOLS_MAX 8192
#define READ_AHEAD 512 /* Entries of the index. Each read of a variant is a system call. */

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

const struct range *module_of(const struct image *image, u64 address)
{
	for (u64 i = 0; i < smaller(image->module_count, MODULES_MAX); i++)
		if (range_holds(image->modules[i], address))
			return &image->modules[i];
	return NULL;
}

static u64 segment_of(const struct task *task, u64 module, u32 type)
{
	Elf64_Ehdr file;
	Elf64_Phdr header;
	u8 ahead[KIB];
	u64 bias = 0;
	bool has_bias = false;

	/* The headers are almost always in there, and the fetch cache keeps them. */
	task_read(task, ahead, module, sizeof(ahead));
	if (!task_read(task, &file, module, sizeof(file)) ||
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

/* The last entry that starts at or before the address. */
static struct index_entry search_index(const struct task *task, u64 index, u64 count, u64 address)
{
	struct index_entry entry, best = { 0 }, ahead[READ_AHEAD];
	u64 entries = index + sizeof(struct index_header);

	for (u64 low = 0, high = count; low < high;) {
		u64 middle = (low + high) / 2;

		/* The fetch cache then answers the remaining steps. */
		if (high - low <= READ_AHEAD)
			task_read(task, ahead, entries + low * sizeof(entry),
				  (high - low) * sizeof(entry));
		if (!task_read(task, &entry, entries + middle * sizeof(entry), sizeof(entry)))
			return (struct index_entry){ 0 };
		if (index + (u64)entry.function <= address) {
			best = entry;
			low = middle + 1;
		} else {
			high = middle;
		}
	}
	return best;
}

struct range site_function(const struct task *task, u64 address)
{
	const struct range *module = module_of(task->process->image, address);
	u64 index = module ? segment_of(task, module->start, PT_GNU_EH_FRAME) : 0;
	struct description description;
	struct index_header header;

	if (!index || !task_read(task, &header, index, sizeof(header)) || header.version != 1 ||
	    header.count_encoding != DW_EH_PE_udata4 ||
	    header.table_encoding != (DW_EH_PE_datarel | DW_EH_PE_sdata4))
		return (struct range){ 0 };
	struct index_entry best = search_index(task, index, header.count, address);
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

u64 function_start(struct task *task, u64 address)
{
	const struct image *image = task->process->image;
	u64 start = site_function(task, address).start;

	return !start && range_holds(image->libc, address)
		       ? export_before(task, image->libc.start, address)
		       : start;
}
