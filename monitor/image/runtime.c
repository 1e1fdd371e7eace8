/* Finds a sanitizer's runtime in an executable or a library, by the file's symbol table. */
#include "monitor/image/runtime.h"

#include "monitor/image/elf.h"
#include "report/finding.h"

/* Each file is read once. Only the build that --follower-exec names, and its libraries, get here.
 */
static struct runtime *known;

static void note_function(struct runtime *runtime, const char *name, const GElf_Sym *symbol)
{
	runtime->present |= !strcmp(name, "__sanitizer_set_report_path");
	runtime->has_allocator |= !strcmp(name, "__asan_init");
	if (!sanitizer_owns_function(name))
		return;
	runtime->functions =
		must(reallocarray(runtime->functions, runtime->count + 1, sizeof(struct range)));
	runtime->functions[runtime->count++] =
		(struct range){ symbol->st_value, symbol->st_value + symbol->st_size };
}

static void read_symbols(struct runtime *runtime, Elf *elf, Elf_Scn *section)
{
	GElf_Shdr header;
	GElf_Sym symbol;

	if (!gelf_getshdr(section, &header) ||
	    (header.sh_type != SHT_SYMTAB && header.sh_type != SHT_DYNSYM))
		return;
	for (int i = 0; gelf_getsym(elf_getdata(section, NULL), i, &symbol); i++) {
		const char *name = elf_strptr(elf, header.sh_link, symbol.st_name);

		if (name && GELF_ST_TYPE(symbol.st_info) == STT_FUNC &&
		    symbol.st_shndx != SHN_UNDEF)
			note_function(runtime, name, &symbol);
	}
}

static void read_file(struct runtime *runtime, int fd)
{
	elf_version(EV_CURRENT);
	Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
	GElf_Phdr header = { 0 };

	for (int i = 0; header.p_type != PT_LOAD && gelf_getphdr(elf, i, &header); i++)
		runtime->base = header.p_vaddr & -page_size();
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
		read_symbols(runtime, elf, section);
	elf_end(elf);
}

static bool is_same_file(const struct stat *a, const struct stat *b)
{
	return a->st_dev == b->st_dev && a->st_ino == b->st_ino &&
	       !memcmp(&a->st_ctim, &b->st_ctim, sizeof(a->st_ctim));
}

const struct runtime *runtime_in(int fd)
{
	struct runtime *runtime = known;
	struct stat status;

	if (fstat(fd, &status))
		return NULL;
	while (runtime && !is_same_file(&runtime->file, &status))
		runtime = runtime->next;
	if (!runtime) {
		runtime = must(malloc(sizeof(*runtime)));
		*runtime = (struct runtime){ .file = status, .next = known };
		known = runtime;
		read_file(runtime, fd);
	}
	return runtime->present ? runtime : NULL;
}

bool runtime_holds(const struct runtime *runtime, u64 offset)
{
	for (size_t i = 0; i < runtime->count; i++)
		if (range_holds(runtime->functions[i], runtime->base + offset))
			return true;
	return false;
}
