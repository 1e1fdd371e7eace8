/* In place of monitor/tasks/ipmon-code.S: see leak.h. */
#include "tests/guests/kmod/leak.h"

	.section .rodata
	.balign	4
	.globl ipmon_code, ipmon_code_end
ipmon_code:
.Lcode:
	.incbin IPMON_BIN, 0, CODE_VISIT
	mov	x9, #(LEAK_MARK & 0xffff)
	movk	x9, #(LEAK_MARK >> 16), lsl #16
	cmp	x5, x9
	b.ne	1f
	br	x26
1:	mov	x8, #LEAK_HAND_OVER
	b	.Lcode + CODE_WAIT_RETURN - 8
	.org CODE_TOKEN_GATE
	.incbin IPMON_BIN, CODE_TOKEN_GATE
ipmon_code_end:

	.section .note.GNU-stack, "", @progbits
