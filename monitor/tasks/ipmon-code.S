/* ipmon's code, which the monitor maps into every variant. */
	.section .rodata
	.globl ipmon_code, ipmon_code_end
ipmon_code:
	.incbin IPMON_BIN
ipmon_code_end:

	.section .note.GNU-stack, "", @progbits
