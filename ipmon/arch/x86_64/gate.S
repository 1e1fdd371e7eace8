/* ipmon's fixed places, which the monitor and the filter know by their offsets. */
#include "proto/window.h"

#define UPPER_PARTS_IN_USE 0x44

	.section .gate, "ax"
	.globl ipmon_window, ipmon_gate, ipmon_wait_gate, ipmon_copy, ipmon_call_length, host_digest
	.hidden ipmon_window, ipmon_gate, ipmon_wait_gate, ipmon_copy, ipmon_call_length, host_digest

/* Completes struct saved_call, and makes it the first argument. */
	.macro	save_call
	push	%rax
	push	%r9
	push	%r8
	push	%r10
	push	%rdx
	push	%rsi
	push	%rdi
	push	%rbp
	push	%rbx
	cld
	mov	%rsp, %rdi
	.endm

/*
 * A stub jumps here with the program's registers as they are at its syscall instruction, and the
 * address after that in rcx. Only rcx and r11 are free. The program's stack is never touched.
 */
	.org CODE_ENTRY
ipmon_window:
.Lwindow:
	mov	%rsp, %r11
	mov	.Lwindow + WINDOW_CONTROL + CONTROL_TURN(%rip), %rsp
	push	%r11
	pushf
	push	%rcx
	save_call
	call	ipmon_call
	add	$16, %rsp
	pop	%rdi
	pop	%rsi
	pop	%rdx
	pop	%r10
	pop	%r8
	pop	%r9
	pop	%rax
	pop	%rcx
	mov	(%rsp), %r11
	popf
	pop	%rsp
	jmp	*%rcx

/* A detour has moved to the end of the task's slot, and needs every register back as it was.
 * One is pushed twice, to align the stack. */
	.org CODE_TOUCH
	pushf
	.irp r, ax, ax, cx, dx, si, di, 8, 9, 10, 11
	push	%r\r
	.endr
	cld
	lea	12 * 8 - SLOT_SIZE(%rsp), %rdi
	call	ipmon_touch
	.irp r, 11, 10, 9, 8, di, si, dx, cx, ax, ax
	pop	%r\r
	.endr
	popf
	ret

/*
 * The kernel arbiter keeps the program's registers, and has set r13, r14 and r15: see its uapi.h.
 * The token stays in r15, which nothing here reads or writes.
 */
	.org CODE_VISIT
	mov	%rsp, %r11
	mov	WINDOW_CONTROL + CONTROL_TURN(%r14), %rsp
	push	%r11
	pushf
	push	%r13
	save_call
	call	ipmon_visit

	.org CODE_TOKEN_GATE
1:	syscall
	jmp	1b

	.org CODE_GATE_CHECK - 0x20
ipmon_gate:
	mov	%rdi, %rax
	mov	%rdx, %rcx
	mov	(%rsi), %rdi
	mov	16(%rsi), %rdx
	mov	24(%rsi), %r10
	mov	32(%rsi), %r8
	mov	40(%rsi), %r9
	mov	8(%rsi), %rsi
	.nops	3
/* The monitor moves a task that gets a signal between here and the kernel to CODE_GATE_SKIP. */
	.org CODE_GATE_CHECK
	cmpb	$0, (%rcx)
	jne	.Lskip
	.nops	CODE_GATE_RETURN - CODE_GATE_CHECK - 9
	.nops	2 /* One of its own, for CODE_TOKEN_GATE to replace. */
	.org CODE_GATE_RETURN - 2
	syscall
	ret
	.org CODE_GATE_SKIP
.Lskip:
	xor	%eax, %eax
	bts	$63, %rax
	ret

	.org CODE_WAIT_RETURN - 19
ipmon_wait_gate:
	mov	%rdi, %rax
	mov	%rsi, %rdi
	mov	%rdx, %rsi
	mov	%rcx, %rdx
	xor	%r10d, %r10d
	.nops	2
	syscall
	ret

/* The monitor starts a call here by setting the registers of one that has trapped. */
	.org CODE_TRAMPOLINE
	syscall
	mov	%rax, %rdi
	mov	$NUMBER_PARK, %eax
	syscall
	ud2

	.org CODE_COPY
ipmon_copy:
	mov	$1, %eax
	mov	%rdx, %rcx
	cmp	$128, %rdx
	ja	.Llong
	cmp	$8, %edx
	jb	.Lbytes
	sub	$8, %edx
	xor	%ecx, %ecx
1:	mov	(%rsi,%rcx), %r8
	mov	%r8, (%rdi,%rcx)
	add	$8, %ecx
	cmp	%edx, %ecx
	jb	1b
	mov	(%rsi,%rdx), %r8
	mov	%r8, (%rdi,%rdx)
	ret
.Lbytes:
	sub	$1, %ecx
	jb	2f
	movzbl	(%rsi,%rcx), %edx
	mov	%dl, (%rdi,%rcx)
	jmp	.Lbytes
.Llong:
	rep movsb
2:	ret
	.org CODE_COPY_FAULT
	xor	%eax, %eax
	ret

/*
 * The digest is the only code here that uses vector registers. AVX2 is three times as fast as SSE2,
 * but clears their upper parts, so it is used only while the processor says that those are clear.
 */
host_digest:
	sub	$264, %rsp
	.irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
	movaps	%xmm\n, 16 * \n(%rsp)
	.endr
	cmpb	$0, .Lwindow + WINDOW_PLAN + PLAN_WIDE_VECTORS(%rip)
	je	.Lnarrow
	mov	%rdx, %r8
	mov	%rcx, %r9
	mov	$1, %ecx
	xgetbv
	mov	%r8, %rdx
	mov	%r9, %rcx
	test	$UPPER_PARTS_IN_USE, %al
	jnz	.Lnarrow
	call	digest_compute_wide
	vzeroupper
	jmp	.Lrestore
.Lnarrow:
	call	digest_compute
.Lrestore:
	.irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
	movaps	16 * \n(%rsp), %xmm\n
	.endr
	add	$264, %rsp
	ret

ipmon_call_length:
	.byte	2

	.section .note.GNU-stack, "", @progbits
