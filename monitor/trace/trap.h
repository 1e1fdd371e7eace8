/*
 * A trap stops a thread in its own code. The usual kind is a jump, patched in only while that
 * thread runs, to a stub that counts its visits and compares a few values, so that the thread
 * passes it at nearly full speed. The other kinds use a debug register, and spring every time.
 */
#pragma once

#include "monitor/trace/trace.h"

#define TERMS_MAX 16
#define TRAP_NEVER UINT64_MAX

/* The general registers, and then two more that can serve as a base. */
enum {
	CPU_SP = 4,
	CPU_PC = 16,
	CPU_TLS,
	CPU_GENERAL
};
#define CPU_CALL_FLAGS 11 /* A system call leaves the flags in this one, which addresses sway. */
#define CPU_KEPT_BY_CALLS 0xf038U /* A bit each for rbx, rsp, rbp and r12 to r15. */
#define CPU_VECTOR 96
#define CPU_EXTENDED                                                                \
	32 /* The first of those words hold numbers of 80 bits, in four words each. \
	    */

struct cpu_state {
	u64 general[CPU_GENERAL];
	u32 vector[CPU_VECTOR];
};

enum term_kind {
	TERM_LOW,      /* The low half of the register "base". */
	TERM_HIGH,     /* Its high half. */
	TERM_DISTANCE, /* That register less the one that "offset" names. */
	TERM_MEMORY,   /* What lies at "offset" from where it points. */
	TERM_VECTOR,   /* The word "base" of the vector and floating-point registers. */
};

/* 32 bits of a thread's state, and what they must be under the mask. */
struct term {
	u16 kind, base;
	s32 offset;
	u32 mask, value;
};

enum trap_kind {
	TRAP_STUB,
	TRAP_EXECUTION,
	TRAP_WRITE,
	TRAP_STEP,
	TRAP_NONE
};

struct trap {
	enum trap_kind kind;
	u64 address;

	/* A stub springs when it has terms and all hold, or when a visit leaves "left" at 0. */
	struct term terms[TERMS_MAX];
	u32 term_count;
	u64 left;
	bool counted; /* The thread stands at the trap, and has had this visit counted. */
	u64 stub;     /* 0 while no memory is mapped for it. */
};

bool term_is_valid(const struct term *term);
bool term_read(const struct tracee *tracee, const struct cpu_state *cpu, const struct term *term,
	       u32 *value);

/* Maps the stub's memory, or unmaps it. Either may leave the thread parked. */
bool trap_open(struct tracee *tracee, struct trap *trap);
void trap_close(struct tracee *tracee, struct trap *trap);

/*
 * Runs the thread from its site, and leaves the new site in the program's unpatched code. Gives
 * STOP_STEP if the trap sprang, STOP_INTERRUPT, STOP_CALL if the next instruction will call or
 * fault, STOP_FAULT if the trap cannot be set, or STOP_DEAD.
 */
enum stop trap_run(struct tracee *tracee, struct trap *trap);

/* Runs one instruction, unless that would enter the kernel. */
bool trap_step(struct tracee *tracee, struct step *step);

/* Makes the site of an interrupted thread a plain place in its own code, if it can be. */
bool trap_can_start(struct tracee *tracee);

/* The rest is in arch/ISA/stub.c. */
#define JUMP_SIZE_MAX 8
#define DISPLACED_MAX 5
#define STUB_CODE_MAX 1024
#define STUB_DATA_AT (2 * page_size()) /* From the start of the page in which the code starts. */

struct stub_data {
	u64 left, pc, tls;
};

struct stub {
	u8 code[STUB_CODE_MAX], jump[JUMP_SIZE_MAX];
	size_t size, jump_size;
	u64 sprung, passed; /* Where it traps, and where it goes on if the terms do not hold. */

	/* Each instruction that the jump overwrites, and then the first one that it leaves. */
	struct {
		u64 original, copy;
	} displaced[DISPLACED_MAX + 1];
	unsigned displaced_count;
};

extern const bool stubs_are_supported;

void cpu_state_get(const struct tracee *tracee, struct cpu_state *cpu);

/* The addresses that a stub for that place can have, in turn, and then 0. */
u64 stub_address(u64 pc, unsigned choice);
bool stub_build(const struct tracee *tracee, const struct trap *trap, struct stub *stub);

/* How many instructions a jump there would overwrite, or 0 if none can be put there. */
unsigned stub_displaces(const struct tracee *tracee, u64 pc);

/* Tells the code there from other code, whatever addresses it holds. */
u64 code_shape(const struct tracee *tracee, u64 pc);

/* The instruction that raised the signal, even if the thread already stands after it. */
u64 fault_place(const struct tracee *tracee);

/* NULL clears it. */
bool debug_register_set(const struct tracee *tracee, const struct trap *trap);
