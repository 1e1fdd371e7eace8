/*
 * The kernel's own core would hold the window, which is 400 MB, and would show a thread that is in
 * a call as standing in ipmon. It also needs the process to die, and goes where the host says.
 */
#include "report/core.h"

#include <elf.h>
#include <fcntl.h>
#include <string.h>
#include <sys/procfs.h>
#include <sys/ptrace.h>
#include <sys/uio.h>

#include "base/cleanup.h"
#include "base/error.h"
#include "report/segments.h"
#include "report/unwind.h"

#define NOTE_ALIGN 4UL
#define NOTE_OWNER "CORE"
#define AUXILIARY_SIZE_MAX KIB

static void put_padded(FILE *out, const void *bytes, size_t size)
{
	static const u8 zeros[NOTE_ALIGN];

	fwrite(bytes, 1, size, out);
	fwrite(zeros, 1, ROUND_UP(size, NOTE_ALIGN) - size, out);
}

static void begin_note(FILE *out, u32 type, size_t size)
{
	fwrite(&(Elf64_Nhdr){ sizeof(NOTE_OWNER), (u32)size, type }, sizeof(Elf64_Nhdr), 1, out);
	put_padded(out, NOTE_OWNER, sizeof(NOTE_OWNER));
}

static void put_note(FILE *out, u32 type, const void *bytes, size_t size)
{
	begin_note(out, type, size);
	put_padded(out, bytes, size);
}

static bool get_registers(pid_t tid, u64 type, void *registers, size_t size)
{
	return !ptrace(PTRACE_GETREGSET, tid, type, &(struct iovec){ registers, size });
}

static void put_thread(FILE *out, const struct core_thread *thread, int signal)
{
	struct elf_prstatus status = { .pr_cursig = (short)signal, .pr_pid = thread->shown_tid };
	struct user_regs_struct registers = { 0 };
	elf_fpregset_t floats;

	get_registers(thread->tid, NT_PRSTATUS, &registers, sizeof(registers));
	unwind_restore(&registers, &thread->state);
	memcpy(status.pr_reg, &registers, sizeof(status.pr_reg));
	status.pr_info.si_signo = signal;
	status.pr_fpvalid = get_registers(thread->tid, NT_PRFPREG, &floats, sizeof(floats));
	put_note(out, NT_PRSTATUS, &status, sizeof(status));
	if (status.pr_fpvalid)
		put_note(out, NT_PRFPREG, &floats, sizeof(floats));
}

static size_t read_proc(pid_t tid, const char *name, void *to, size_t room)
{
	AUTO_FREE char *path = text_format("/proc/%d/%s", tid, name);
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	ssize_t size = read(fd, to, room);

	return size < 0 ? 0 : (size_t)size;
}

/* From the auxiliary vector gdb learns where the executable lies, and from that all the rest. */
static void put_process(FILE *out, const struct core_subject *subject)
{
	struct elf_prpsinfo info = { .pr_pid = subject->shown_pid };
	pid_t tid = subject->threads->tid;
	size_t size = read_proc(tid, "cmdline", info.pr_psargs, sizeof(info.pr_psargs) - 1);
	u8 auxiliary[AUXILIARY_SIZE_MAX];

	for (size_t i = 0; i + 1 < size; i++)
		if (!info.pr_psargs[i])
			info.pr_psargs[i] = ' ';
	read_proc(tid, "comm", info.pr_fname, sizeof(info.pr_fname) - 1);
	info.pr_fname[strcspn(info.pr_fname, "\n")] = '\0';
	put_note(out, NT_PRPSINFO, &info, sizeof(info));
	put_note(out, NT_AUXV, auxiliary, read_proc(tid, "auxv", auxiliary, sizeof(auxiliary)));
}

static void put_files(FILE *out, const struct core_memory *memory)
{
	u64 head[] = { memory->files_size / sizeof(struct core_file), (u64)getpagesize() };

	begin_note(out, NT_FILE, sizeof(head) + memory->files_size + memory->paths_size);
	put_padded(out, head, sizeof(head));
	put_padded(out, memory->files, memory->files_size);
	put_padded(out, memory->paths, memory->paths_size);
}

static char *make_notes(const struct core_subject *subject, const struct core_memory *memory,
			size_t *size)
{
	char *notes = NULL;
	FILE *out = must(open_memstream(&notes, size));

	put_process(out, subject);
	put_files(out, memory);
	for (size_t i = 0; i < subject->thread_count; i++)
		put_thread(out, &subject->threads[i], subject->signal);
	fclose(out);
	return notes;
}

static int by_stored_size(const void *first, const void *second)
{
	const struct core_segment *a = first, *b = second;

	return a->stored != b->stored ? (a->stored > b->stored) - (a->stored < b->stored)
				      : (a->start > b->start) - (a->start < b->start);
}

static int by_address(const void *first, const void *second)
{
	const Elf64_Phdr *a = first, *b = second;

	return (a->p_vaddr > b->p_vaddr) - (a->p_vaddr < b->p_vaddr);
}

static Elf64_Ehdr file_header(size_t parts)
{
	return (Elf64_Ehdr){
		.e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB,
			     EV_CURRENT },
		.e_type = ET_CORE,
		.e_machine = unwind_machine,
		.e_version = EV_CURRENT,
		.e_phoff = sizeof(Elf64_Ehdr),
		.e_ehsize = sizeof(Elf64_Ehdr),
		.e_phentsize = sizeof(Elf64_Phdr),
		.e_phnum = (u16)parts,
	};
}

/* All that comes before the first segment's bytes. It puts the segments in the file's order. */
static u8 *make_front(const struct core_subject *subject, struct core_memory *memory, u64 *size)
{
	size_t notes_size, parts = memory->segment_count + 1;
	AUTO_FREE char *notes = make_notes(subject, memory, &notes_size);
	u64 notes_at = sizeof(Elf64_Ehdr) + parts * sizeof(Elf64_Phdr), page = (u64)getpagesize();
	u64 offset = *size = ROUND_UP(notes_at + notes_size, page);
	u8 *front = must(calloc(offset, 1));
	Elf64_Phdr *headers = (Elf64_Phdr *)(front + sizeof(Elf64_Ehdr));

	*(Elf64_Ehdr *)front = file_header(parts);
	headers[0] = (Elf64_Phdr){ .p_type = PT_NOTE,
				   .p_offset = notes_at,
				   .p_filesz = notes_size,
				   .p_align = NOTE_ALIGN };
	qsort(memory->segments, memory->segment_count, sizeof(*memory->segments), by_stored_size);
	for (size_t i = 1; i < parts; i++) {
		const struct core_segment *segment = &memory->segments[i - 1];

		headers[i] = (Elf64_Phdr){ PT_LOAD, segment->flags,  offset,	    segment->start,
					   0,	    segment->stored, segment->size, page };
		offset += segment->stored;
	}
	qsort(headers + 1, parts - 1, sizeof(*headers), by_address);
	memcpy(front + notes_at, notes, notes_size);
	return front;
}

static bool hand_over(const struct core_subject *subject, const u8 *bytes, u64 size, u64 *written)
{
	for (u64 part; (part = smaller(size, CORE_PART_MAX)); bytes += part, size -= part)
		if ((*written += part) > CORE_SIZE_MAX ||
		    !subject->take(subject->context, bytes, part))
			return false;
	return true;
}

/* What cannot be read, such as a mapping past its file's end, becomes zeros. */
static bool copy_segment(const struct core_subject *subject, const struct core_segment *segment,
			 u64 *written)
{
	AUTO_FREE u8 *bytes = must(malloc(CORE_PART_MAX));

	for (u64 done = 0, size; (size = smaller(segment->stored - done, CORE_PART_MAX));
	     done += size) {
		memset(bytes, 0, size);
		process_vm_readv(subject->threads->tid, &(struct iovec){ bytes, size }, 1,
				 &(struct iovec){ (void *)(segment->start + done), size }, 1, 0);
		if (!hand_over(subject, bytes, size, written))
			return false;
	}
	return true;
}

bool core_write(const struct core_subject *subject)
{
	struct core_memory memory = core_memory_read(subject);
	u64 size, written = 0;
	AUTO_FREE u8 *front = make_front(subject, &memory, &size);
	bool whole = hand_over(subject, front, size, &written);

	for (size_t i = 0; whole && i < memory.segment_count; i++)
		whole = copy_segment(subject, &memory.segments[i], &written);
	core_memory_free(&memory);
	return whole;
}
