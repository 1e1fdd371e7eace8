/* Ways around the monitor that only x86-64 has. */
#include <asm/prctl.h>
#include <cpuid.h>
#include <link.h>
#include <sys/auxv.h>

#include "tests/programs/guards/window.h"

#define I386_GETPID 20
#define TRAP_FLAG 0x100
#define SYSCALL_SIZE 2
#define SYSCALL_AND_RET "\x0f\x05\xc3"

static long getpid_by_int80(void)
{
	long result = I386_GETPID;

	__asm__ volatile("int $0x80" : "+a"(result) : : "r8", "r9", "r10", "r11", "memory");
	return (int)result;
}

static void skip_on_fault(int signal)
{
	(void)signal;
	skip("this kernel has no 32-bit entry point");
}

static void needs_int80(void)
{
	handle(SIGSEGV, skip_on_fault, 0);
	getpid_by_int80();
}

CASE(int80, .monitored_only = true, .needs = needs_int80)
{
	CHECK(getpid_by_int80() == -ENOSYS);
}

static void needs_cpuid_faulting(void)
{
	if (syscall(SYS_arch_prctl, ARCH_SET_CPUID, 1))
		skip("this CPU cannot trap cpuid");
}

CASE(cpuid_hides_rdrand, .monitored_only = true, .needs = needs_cpuid_faulting)
{
	unsigned int eax, ebx, ecx, edx;

	CHECK(__get_cpuid(1, &eax, &ebx, &ecx, &edx));
	CHECK(!(ecx & bit_RDRND));
	CHECK(edx & bit_SSE2);
	CHECK(!__get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx) || !(ebx & bit_RDSEED));
}

static void take_effect_and_exit(int signal)
{
	(void)signal;
	take_effect();
	_exit(0);
}

/* The kernel answers a frame that it cannot read with SIGSEGV. */
CASE(bad_sigreturn_frame, .monitored_only = true, .kind = "call|signal")
{
	stack_t stack = { .ss_sp = map(MEBIBYTES(1), MAP_PRIVATE, -1), .ss_size = MEBIBYTES(1) };

	OK(sigaltstack(&stack, NULL));
	handle(SIGSEGV, take_effect_and_exit, SA_ONSTACK);
	if (is_leader())
		__asm__ volatile("xor %%esp, %%esp; syscall" : : "a"(SYS_rt_sigreturn) : "memory");
}

static void *want_turn(void *unused)
{
	for (;;)
		nap(1);
	return unused;
}

/*
 * A load of ss hides the next instruction from a single step. This loop uses that once to see that
 * it is being stepped, and again to make a call. If it is never stepped, it times out.
 */
CASE(call_hidden_from_step, .monitored_only = true, .kind = "call|timeout")
{
	start_thread(want_turn, NULL);
	nap(5);
	if (is_leader())
		__asm__ volatile("mov %%ss, %%edx\n"
				 "1: mov %%edx, %%ss; pushf; pop %%rax; test %0, %%eax; jz 1b\n"
				 "mov %1, %%eax; mov %%edx, %%ss; syscall"
				 :
				 : "i"(TRAP_FLAG), "i"(SYS_mkdir), "D"("made"), "S"(0700)
				 : "rax", "rcx", "rdx", "r11", "memory");
	_exit(0);
}

/* Makes a call from other code, where a syscall instruction is followed by a ret. */
static long call_from(const void *site, long number, const long arguments[6])
{
	register long r10 __asm__("r10") = arguments[3];
	register long r8 __asm__("r8") = arguments[4];
	register long r9 __asm__("r9") = arguments[5];

	__asm__ volatile("sub $128, %%rsp; call *%1; add $128, %%rsp"
			 : "+a"(number)
			 : "b"(site), "D"(arguments[0]), "S"(arguments[1]), "d"(arguments[2]),
			   "r"(r10), "r"(r8), "r"(r9)
			 : "rcx", "r11", "memory");
	return number;
}

/* Every variant makes it, so only its site is wrong. */
CASE(sensitive_call_from_gate, TAMPERS)
{
	call_from(find_window() + CODE_GATE_RETURN - SYSCALL_SIZE, SYS_mkdir,
		  (long[6]){ (long)"made", 0700 });
}

static const void *find_loader_site(void)
{
	const char *base = (const char *)getauxval(AT_BASE), *site = NULL;
	const ElfW(Ehdr) *file = (const void *)base;
	const ElfW(Phdr) *segments = (const void *)(base + file->e_phoff);

	for (int i = 0; i < file->e_phnum && !site; i++)
		if (segments[i].p_type == PT_LOAD && segments[i].p_flags & PF_X)
			site = memmem(base + segments[i].p_vaddr, segments[i].p_filesz,
				      SYSCALL_AND_RET, strlen(SYSCALL_AND_RET));
	return site;
}

static void needs_loader_site(void)
{
	if (!find_loader_site())
		skip("this dynamic loader has no syscall instruction followed by a ret");
}

/* The loader's opens are private, so the leader can try this alone. */
static long map_as_loader(const char *path)
{
	const void *site = find_loader_site();
	long fd = call_from(site, SYS_openat, (long[6]){ AT_FDCWD, (long)path, O_RDONLY });

	return fd < 0 ? fd
		      : call_from(site, SYS_mmap,
				  (long[6]){ 0, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd });
}

CASE(shim_after_start, .monitored_only = true, .needs = needs_loader_site)
{
	if (is_leader())
		CHECK(map_as_loader("/dmvx/libdmvx-shims.so") == -ENOENT);
}

CASE(code_mapped_as_loader, .monitored_only = true, .needs = needs_loader_site, .kind = "call")
{
	if (is_leader())
		map_as_loader("/bin/true");
	take_effect();
}
