/*
 * A library that is opened with RTLD_DEEPBIND looks in its own dependencies first, and so would
 * find libc's and libcrypto's functions in place of the shims. Its references are corrected here.
 *
 * Wrapping dlopen() would come too late for the library's constructors, and would hide the caller,
 * whose search path counts. But every object's _init calls __gmon_start__, the profiler's hook, if
 * anybody defines it. That is after the object's relocation and before its constructors.
 * jemalloc's references to the clocks are replaced at the same moment.
 */
#include <dlfcn.h>
#include <link.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "shims/jemalloc.h"
#include "shims/shim.h"
#include "shims/symbols.h"

#ifdef __aarch64__
#define IS_ADDRESS(type) \
	((type) == R_AARCH64_JUMP_SLOT || (type) == R_AARCH64_GLOB_DAT || (type) == R_AARCH64_ABS64)
#else
#define IS_ADDRESS(type) \
	((type) == R_X86_64_JUMP_SLOT || (type) == R_X86_64_GLOB_DAT || (type) == R_X86_64_64)
#endif

struct object {
	struct dl_phdr_info info;
	const void *inside;
};

static const Elf64_Phdr *header_at(const struct dl_phdr_info *info, u32 type, const void *address)
{
	for (const Elf64_Phdr *at = info->dlpi_phdr; at < info->dlpi_phdr + info->dlpi_phnum; at++)
		if (at->p_type == type &&
		    (!address || (uintptr_t)address - info->dlpi_addr - at->p_vaddr < at->p_memsz))
			return at;
	return NULL;
}

static int match(struct dl_phdr_info *info, size_t size, void *context)
{
	struct object *object = context;

	(void)size;
	object->info = *info;
	return header_at(info, PT_LOAD, object->inside) != NULL;
}

static u64 dynamic_value(const struct dl_phdr_info *info, s64 tag)
{
	const Elf64_Phdr *header = header_at(info, PT_DYNAMIC, NULL);

	for (const Elf64_Dyn *at = (void *)(info->dlpi_addr + header->p_vaddr); at->d_tag; at++)
		if (at->d_tag == tag)
			return at->d_un.d_val;
	return 0;
}

/* The loader has added the base to these, unless the section is read-only. */
static const void *dynamic_address(const struct dl_phdr_info *info, s64 tag)
{
	u64 value = dynamic_value(info, tag);

	return (void *)(value < info->dlpi_addr ? value + info->dlpi_addr : value);
}

/* The shim that an ordinary library would get for that name, or NULL. */
static void *shim_for(const char *name)
{
	/* Every shim's name begins with one of these. Looking another up could pin its library. */
	static const char *const starts[] = { "mkstemp",
					      "mkostemp",
					      "mkdtemp",
					      "mktemp",
					      "tmpfile",
					      "tmpnam",
					      "tempnam",
					      "OPENSSL_init_crypto",
					      "RAND_bytes",
					      "RAND_priv_bytes",
					      "RAND_status",
					      "BN_rand",
					      "EVP_PKEY_CTX_new",
					      "EVP_DigestSignInit",
					      "EC_KEY_generate_key",
					      "RSA_generate_key_ex" };

	for (size_t i = 0; i < COUNT_OF(starts); i++) {
		if (name[0] != starts[i][0] || strncmp(name, starts[i], strlen(starts[i])) != 0)
			continue;
		void *function = dlsym(RTLD_DEFAULT, name);

		if (!function)
			dlerror();
		return symbols_segment(function).object == symbols_segment(starts).object ? function
											  : NULL;
	}
	return NULL;
}

/* The loader has made the whole pages of the RELRO segment read-only by now. */
static void store(const struct dl_phdr_info *info, void **slot, void *function)
{
	size_t size = (size_t)getpagesize();
	u8 *page = (u8 *)((uintptr_t)slot & -size);
	const Elf64_Phdr *segment = header_at(info, PT_LOAD, slot);
	bool is_sealed = header_at(info, PT_GNU_RELRO, page + size - 1);

	if (*slot == function || !segment || !(segment->p_flags & PF_W) ||
	    (is_sealed && mprotect(page, size, PROT_READ | PROT_WRITE)))
		return;
	*slot = function;
	if (is_sealed)
		mprotect(page, size, PROT_READ);
}

static void rebind(const struct dl_phdr_info *info, s64 table_tag, s64 size_tag, u64 skipped)
{
	const Elf64_Rela *table = dynamic_address(info, table_tag);
	const Elf64_Sym *symbols = dynamic_address(info, DT_SYMTAB);
	const char *names = dynamic_address(info, DT_STRTAB);
	u64 count = dynamic_value(info, size_tag) / sizeof(*table);

	for (const Elf64_Rela *at = table + skipped; at < table + count; at++) {
		const Elf64_Sym *symbol = &symbols[ELF64_R_SYM(at->r_info)];

		/* What a library defines itself is what RTLD_DEEPBIND is meant to give it. */
		if (!IS_ADDRESS(ELF64_R_TYPE(at->r_info)) || at->r_addend ||
		    symbol->st_shndx != SHN_UNDEF)
			continue;
		const char *name = names + symbol->st_name;
		void *shim = jemalloc_shim(info->dlpi_name, name) ?: shim_for(name);

		if (shim)
			store(info, (void **)(info->dlpi_addr + at->r_offset), shim);
	}
}

EXPORTED void object_starts(void) __asm__("__gmon_start__");
EXPORTED void object_starts(void)
{
	struct object object = { .inside = __builtin_return_address(0) };

	/* The program itself has no name here, and is never bound deeply. */
	if (!dl_iterate_phdr(match, &object) || !object.info.dlpi_name[0])
		return;
	rebind(&object.info, DT_RELA, DT_RELASZ, dynamic_value(&object.info, DT_RELACOUNT));
	rebind(&object.info, DT_JMPREL, DT_PLTRELSZ, 0);
}
