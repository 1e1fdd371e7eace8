/*
 * AT_RANDOM. A runtime such as Go's seeds itself from those bytes, so all variants need the same.
 * But libc makes its stack canary and pointer guard of them, which each variant must have alone.
 *
 * So a new image finds two entries. getauxval() stops at the first, which points at the common
 * bytes. The start-up code of glibc, musl and Go reads the whole vector and keeps the last, which
 * points at the variant's own. Once libc has used those they become the common ones too, and the
 * second entry goes. Go, which has only noted the address, reads them later still.
 */
#include <sys/syscall.h>

#include "monitor/image/internal.h"

static void draw(u64 words[2], const struct seed *seed, u32 exec)
{
	words[0] = seed_draw(seed, FOR_RANDOM_BYTES, exec, 0);
	words[1] = seed_draw(seed, FOR_RANDOM_BYTES, exec, 1);
}

void random_bytes_draw(const struct image *image, struct random_bytes *bytes)
{
	draw(bytes->common, &images.setup.seeds->common, image->exec);
	draw(bytes->own, &images.setup.seeds->own, image->exec);
}

/* A loader or libc may make these before it takes its canary: to map libraries, and set up TLS. */
static bool may_precede_canary(const struct call *call)
{
	static const u16 file_rows[] = { ROW_openat, ROW_newfstatat, ROW_faccessat2,
					 ROW_readlinkat };
	static const s64 numbers[] = {
		SYS_read,	SYS_pread64, SYS_fstat,	   SYS_fcntl,		SYS_close,
		SYS_getcwd,	SYS_mmap,    SYS_mprotect, SYS_munmap,		SYS_madvise,
		SYS_brk,	SYS_uname,   SYS_prctl,	   SYS_set_tid_address, SYS_set_robust_list,
		SYS_rseq,
#ifdef SYS_arch_prctl
		SYS_arch_prctl,
#endif
	};

	for (size_t i = 0; i < COUNT_OF(file_rows); i++)
		if (call->decoded.row == file_rows[i])
			return true;
	for (size_t i = 0; i < COUNT_OF(numbers); i++)
		if (call->number == numbers[i])
			return true;
	return false;
}

bool random_bytes_settle(struct task *task)
{
	struct image *image = task->process->image;
	const Elf64_auxv_t end = { .a_type = AT_NULL };
	struct random_bytes bytes;

	if (!image->own_random.entry || may_precede_canary(&task->call))
		return false;
	random_bytes_draw(image, &bytes);
	task_write(task, image->own_random.bytes, bytes.common, sizeof(bytes.common));
	task_write(task, image->own_random.entry, &end, sizeof(end));
	image->own_random.entry = 0;
	return true;
}
