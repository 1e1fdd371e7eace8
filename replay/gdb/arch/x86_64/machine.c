#include "replay/gdb/internal.h"

#define DEBUG_STATUS 6
#define DEBUG_CONTROL 7
#define DEBUG_REGISTER(index) (offsetof(struct user, u_debugreg) + (index) * sizeof(u64))

#define X87_COUNT 8
#define X87_SIZE 10
#define X87_EMPTY 3U

const struct gdb_machine machine = { "i386:x86-64", { 0xcc }, 1, 1, SI_KERNEL, WATCHES_MAX };

/* The processor keeps one bit for each register, where gdb wants two. */
static u32 x87_tags(u16 in_use)
{
	u32 tags = 0;

	for (unsigned i = 0; i < X87_COUNT; i++)
		tags |= in_use >> i & 1 ? 0 : X87_EMPTY << 2 * i;
	return tags;
}

static void add_vectors(const struct user_fpregs_struct *all)
{
	const u32 control[] = { all->cwd,	    all->swd,
				x87_tags(all->ftw), (u32)(all->rip >> 32),
				(u32)all->rip,	    (u32)(all->rdp >> 32),
				(u32)all->rdp,	    all->fop };

	for (size_t i = 0; i < X87_COUNT; i++)
		packet_add_hex(all->st_space + 4 * i, X87_SIZE);
	packet_add_hex(control, sizeof(control));
	packet_add_hex(all->xmm_space, sizeof(all->xmm_space));
	packet_add_hex(&all->mxcsr, sizeof(all->mxcsr));
}

void machine_add_registers(const struct task *task)
{
	const struct user_regs_struct *all = &task->tracee.site.all;
	const u64 words[] = { all->rax, all->rbx, all->rcx, all->rdx, all->rsi, all->rdi,
			      all->rbp, all->rsp, all->r8,  all->r9,  all->r10, all->r11,
			      all->r12, all->r13, all->r14, all->r15, all->rip };
	const u32 halves[] = { (u32)all->eflags, (u32)all->cs, (u32)all->ss, (u32)all->ds,
			       (u32)all->es,	 (u32)all->fs, (u32)all->gs };
	const u64 last[] = { all->orig_rax, all->fs_base, all->gs_base };
	struct user_fpregs_struct vectors;
	size_t vectors_size = X87_COUNT * (X87_SIZE + sizeof(u32)) + sizeof(vectors.xmm_space) +
			      sizeof(vectors.mxcsr);

	packet_add_hex(words, sizeof(words));
	packet_add_hex(halves, sizeof(halves));
	/* A thread that waits for its turn is asleep in the kernel, and not stopped. */
	if (!ptrace(PTRACE_GETFPREGS, task->tracee.tid, NULL, &vectors))
		add_vectors(&vectors);
	else
		while (vectors_size--)
			packet_add("xx");
	packet_add_hex(last, sizeof(last));
}

void machine_arm(pid_t tid, const struct watchpoint *points, unsigned count)
{
	static const u64 size_codes[] = { [1] = 0, [2] = 1, [4] = 3, [8] = 2 };
	u64 control = 0;

	for (unsigned i = 0; i < count; i++) {
		u64 condition = (points[i].reads ? 3 : 1) | size_codes[points[i].size] << 2;

		if (!ptrace(PTRACE_POKEUSER, tid, DEBUG_REGISTER(i), points[i].address))
			control |= 1UL << 2 * i | condition << (16 + 4 * i);
	}
	ptrace(PTRACE_POKEUSER, tid, DEBUG_REGISTER(DEBUG_STATUS), 0UL);
	ptrace(PTRACE_POKEUSER, tid, DEBUG_REGISTER(DEBUG_CONTROL), control);
}

int machine_hit(pid_t tid)
{
	long status = ptrace(PTRACE_PEEKUSER, tid, DEBUG_REGISTER(DEBUG_STATUS), NULL);

	return status == -1 ? -1 : __builtin_ffsl(status & ((1 << WATCHES_MAX) - 1)) - 1;
}
