/*
 * The window: the one range of a variant's address space that belongs to dmvx. Each variant's has
 * its own random address, which lasts for the whole run because the filter names it.
 * Offsets only, so that assembly can include this too. Each mapping starts at a multiple of the
 * largest page, 64 KiB.
 */
#pragma once

#include <asm/unistd.h>

#define WINDOW_SIZE 0x100000000

/* The rest of an address may be a tag, which the kernel ignores where the processor does. */
#define ADDRESS_BITS 0x00ffffffffffffff

/* Read-only and sealed: ipmon's code, then the plan. */
#define WINDOW_CODE 0
#define WINDOW_PLAN 0x40000
#define WINDOW_IMAGE_SIZE 0x60000

/* Fixed places in the code. A seccomp filter sees the address just after the call instruction. */
#define CODE_ENTRY 0x000       /* Patched sites jump here. */
#define CODE_TOUCH 0x100       /* Stubs call this around a use of guarded memory. */
#define CODE_VISIT 0x140       /* The kernel arbiter sends calls here. */
#define CODE_TOKEN_GATE 0x1c0  /* Two instructions that, with it, replace each gate's last two. */
#define CODE_GATE_CHECK 0x200  /* Skips the gate if a signal is deferred. */
#define CODE_GATE_RETURN 0x220 /* After the gate: the program's own calls. */
#define CODE_GATE_SKIP 0x224   /* Returns as if the call had not been tried. */
#define CODE_WAIT_RETURN 0x240 /* After the second gate: ipmon's futex calls. */
#define CODE_TRAMPOLINE 0x260  /* Where the monitor runs calls. */
#define CODE_COPY 0x280	       /* A fault from here up to CODE_COPY_FAULT resumes there. */
#define CODE_COPY_FAULT 0x300

/* The plan starts with the only open_how structures that the gate may pass to openat2. */
#define OPEN_HOW_STRIDE 32
#define OPEN_HOW_COUNT 16
#define PLAN_WIDE_VECTORS (OPEN_HOW_COUNT * OPEN_HOW_STRIDE)

/* Private to the process, so that fork copies them and exec clears them. */
#define WINDOW_PRIVATE 0x1000000
#define WINDOW_PARCEL (WINDOW_PRIVATE + 0x1000) /* For the results of the monitor's calls. */
#define WINDOW_FILES (WINDOW_PRIVATE + 0x2000)
#define WINDOW_OPEN (WINDOW_PRIVATE + 0x1900000)
#define WINDOW_BOARD_STATE (WINDOW_PRIVATE + 0x1df0000)
#define WINDOW_BOARD (WINDOW_PRIVATE + 0x1e00000) /* Not private, once mapped: proto/board.h. */
#define WINDOW_DIRECTORY (WINDOW_PRIVATE + 0x1980000)
#define WINDOW_PRIVATE_SIZE 0x2000000

/* Shared by the group, its monitor and its connector: see proto/buffer.h. */
#define WINDOW_KEPT 0x10000000
#define KEPT_SIZE 0x800000
#define WINDOW_CONTROL (WINDOW_KEPT + 2 * KEPT_SIZE)
#define CONTROL_SIZE 0x10000
#define CONTROL_TURN 0xc0
#define WINDOW_SLOTS (WINDOW_CONTROL + CONTROL_SIZE)
#define SLOT_SHIFT 15
#define SLOT_SIZE (1 << SLOT_SHIFT)
#define SLOT_COUNT 4096
#define WINDOW_QUEUE (WINDOW_SLOTS + SLOT_COUNT * SLOT_SIZE) /* See proto/held.h. */
#define HELD_SIZE 0x200000
#define WINDOW_RING (WINDOW_QUEUE + HELD_SIZE)
#define RING_SIZE 0x200000

/* Read-only and sealed: the fetch cache's copies, on which the kernel acts. */
#define WINDOW_FETCH 0x40000000
#define FETCH_SIZE 0x10000000

/*
 * By these, code in the window calls on the monitor, which goes by the place and skips the call. A
 * made-up number would not get past an inherited allow-list, such as systemd's or Docker's.
 */
#define NUMBER_PARK __NR_getppid
#define NUMBER_NUDGE __NR_getppid
