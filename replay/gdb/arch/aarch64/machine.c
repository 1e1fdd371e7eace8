/* The processor's watchpoints are not used here. gdb watches memory by stepping. */
#include <sys/uio.h>

#include "monitor/image/elf.h"
#include "replay/gdb/internal.h"

/* The trap is "brk #0". */
const struct gdb_machine machine = { "aarch64", { 0x00, 0x00, 0x20, 0xd4 }, 4, 0, TRAP_BRKPT, 0 };

void machine_add_registers(const struct task *task)
{
	const struct user_regs_struct *all = &task->tracee.site.all;
	struct user_fpsimd_struct vectors;
	struct iovec place = { &vectors, sizeof(vectors) };
	size_t vectors_size = sizeof(vectors.vregs) + sizeof(vectors.fpsr) + sizeof(vectors.fpcr);

	packet_add_hex(all, offsetof(struct user_regs_struct, pstate) + sizeof(u32));
	/* A thread that waits for its turn is asleep in the kernel, and not stopped. */
	if (!ptrace(PTRACE_GETREGSET, task->tracee.tid, NT_PRFPREG, &place))
		packet_add_hex(&vectors, vectors_size);
	else
		while (vectors_size--)
			packet_add("xx");
}

void machine_arm(pid_t tid, const struct watchpoint *points, unsigned count)
{
	(void)tid, (void)points, (void)count;
}

int machine_hit(pid_t tid)
{
	(void)tid;
	return -1;
}
