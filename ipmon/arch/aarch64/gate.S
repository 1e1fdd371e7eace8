/* ipmon's fixed places, which the monitor and the filter know by their offsets. */
#include "proto/window.h"

/* struct saved_call, and below it the other registers that C code may change. */
#define FRAME_SIZE 96
#define FRAME_NUMBER 64
#define FRAME_FLAGS 80
#define OTHERS_SIZE 96

	.section .gate, "ax"
	.globl ipmon_window, ipmon_gate, ipmon_wait_gate, ipmon_copy, ipmon_call_length, host_digest
	.hidden ipmon_window, ipmon_gate, ipmon_wait_gate, ipmon_copy, ipmon_call_length, host_digest

/* Starts struct saved_call below x16, and leaves the number in x0. */
	.macro	save_call
	stp	x29, x30, [x16, #-FRAME_SIZE]!
	stp	x0, x1, [x16, #16]
	stp	x2, x3, [x16, #32]
	stp	x4, x5, [x16, #48]
	sxtw	x0, w8
	.endm

/*
 * A stub jumps here with the program's registers as they are at its svc instruction. None is free,
 * so it has pushed x16 and x17, and x17 points at its ways back: see monitor/image/arch/aarch64/.
 */
	.org CODE_ENTRY
ipmon_window:
.Lwindow:
	adr	x16, .Lwindow
	movk	x16, #(WINDOW_CONTROL >> 16), lsl #16
	ldr	x16, [x16, #CONTROL_TURN]
	save_call
	ldr	x1, [x17, #16]
	stp	x0, x1, [x16, #FRAME_NUMBER]
	mrs	x0, nzcv
	add	x1, sp, #16
	stp	x0, x1, [x16, #FRAME_FLAGS]
	sub	sp, x16, #OTHERS_SIZE
	stp	x6, x7, [sp]
	stp	x8, x9, [sp, #16]
	stp	x10, x11, [sp, #32]
	stp	x12, x13, [sp, #48]
	stp	x14, x15, [sp, #64]
	stp	x17, x18, [sp, #80]
	mov	x0, x16
	bl	ipmon_call
	ldp	x6, x7, [sp]
	ldp	x8, x9, [sp, #16]
	ldp	x10, x11, [sp, #32]
	ldp	x12, x13, [sp, #48]
	ldp	x14, x15, [sp, #64]
	ldp	x17, x18, [sp, #80]
	add	x16, sp, #OTHERS_SIZE
	ldr	x0, [x16, #16]
	ldp	x1, x2, [x16, #FRAME_NUMBER]
	ldr	x3, [x17, #16]
	subs	x3, x3, x2 /* 4 if the call is handed over, and then x0 is still its argument. */
	csel	x0, x1, x0, eq
	add	x17, x17, x3, lsl #1
	ldp	x1, x2, [x16, #FRAME_FLAGS]
	msr	nzcv, x1
	sub	sp, x2, #16
	ldp	x29, x30, [x16]
	ldr	x1, [x16, #24]
	ldp	x2, x3, [x16, #32]
	ldp	x4, x5, [x16, #48]
	br	x17

ipmon_wait_gate:
	mov	x8, x0
	mov	x0, x1
	mov	x1, x2
	mov	x2, x3
	mov	x3, #0
	b	.Lwait

/*
 * The kernel arbiter keeps the program's registers, and has set x26, x27 and x28: see its uapi.h.
 * The token stays in x28, which nothing here reads or writes.
 */
	.org CODE_VISIT
	movk	x27, #(WINDOW_CONTROL >> 16), lsl #16
	ldr	x16, [x27, #CONTROL_TURN]
	save_call
	mov	x1, sp
	stp	x0, x26, [x16, #FRAME_NUMBER]
	stp	xzr, x1, [x16, #FRAME_FLAGS]
	mov	sp, x16
	mov	x0, x16
	bl	ipmon_visit

	.org CODE_TOKEN_GATE
1:	svc	#0
	b	1b

/* The result replaces the first argument, so x9 keeps that for the monitor to restart the call. */
	.org CODE_GATE_CHECK - 28
ipmon_gate:
	mov	x8, x0
	mov	x10, x2
	mov	x11, x1
	ldp	x0, x1, [x11]
	ldp	x2, x3, [x11, #16]
	ldp	x4, x5, [x11, #32]
	mov	x9, x0
/* The monitor moves a task that gets a signal between here and the kernel to CODE_GATE_SKIP. */
	.org CODE_GATE_CHECK
	ldrb	w10, [x10]
	cbnz	w10, .Lskip
	b	.Lgate
	.org CODE_GATE_RETURN - 8
.Lgate:
	nop
	svc	#0
	ret
	.org CODE_GATE_SKIP
.Lskip:
	mov	x0, #1 << 63
	ret

	.org CODE_WAIT_RETURN - 8
.Lwait:
	nop
	svc	#0
	ret

/* The monitor starts a call here by setting the registers of one that has trapped. */
	.org CODE_TRAMPOLINE
	svc	#0
	mov	x8, #NUMBER_PARK
	svc	#0
	udf	#0

	.org CODE_COPY
ipmon_copy:
	cmp	x2, #16
	b.lo	.Lbytes
	sub	x2, x2, #16
	add	x5, x1, x2
	add	x6, x0, x2
1:	ldp	x3, x4, [x1], #16
	stp	x3, x4, [x0], #16
	cmp	x1, x5
	b.lo	1b
	ldp	x3, x4, [x5]
	stp	x3, x4, [x6]
2:	mov	w0, #1
	ret
.Lbytes:
	subs	x2, x2, #1
	b.lo	2b
	ldrb	w3, [x1, x2]
	strb	w3, [x0, x2]
	b	.Lbytes
	.org CODE_COPY_FAULT
	mov	w0, #0
	ret

/*
 * The digest is the only code here that uses vector registers. What SVE has beyond these 128 bits,
 * the kernel clears at every call too.
 */
host_digest:
	sub	sp, sp, #528
	str	x30, [sp, #512]
	mov	x9, sp
	.irp range, v0.2d-v3.2d, v4.2d-v7.2d, v8.2d-v11.2d, v12.2d-v15.2d, \
		v16.2d-v19.2d, v20.2d-v23.2d, v24.2d-v27.2d, v28.2d-v31.2d
	st1	{\range}, [x9], #64
	.endr
	bl	digest_compute
	.irp range, v0.2d-v3.2d, v4.2d-v7.2d, v8.2d-v11.2d, v12.2d-v15.2d, \
		v16.2d-v19.2d, v20.2d-v23.2d, v24.2d-v27.2d, v28.2d-v31.2d
	ld1	{\range}, [sp], #64
	.endr
	ldr	x30, [sp], #16
	ret

ipmon_call_length:
	.byte	4

	.section .note.GNU-stack, "", @progbits
