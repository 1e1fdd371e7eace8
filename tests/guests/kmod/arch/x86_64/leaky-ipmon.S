/* In place of monitor/tasks/ipmon-code.S: see leak.h. */
#include "tests/guests/kmod/leak.h"

	.section .rodata
	.globl ipmon_code, ipmon_code_end
ipmon_code:
.Lcode:
	.incbin IPMON_BIN, 0, CODE_VISIT
	cmp	$LEAK_MARK, %r9
	jne	1f
	jmp	*%r13
1:	mov	$LEAK_HAND_OVER, %eax
	jmp	.Lcode + CODE_WAIT_RETURN - 4
	.org CODE_TOKEN_GATE
	.incbin IPMON_BIN, CODE_TOKEN_GATE
ipmon_code_end:

	.section .note.GNU-stack, "", @progbits
