/* One flat, read-only image that runs at any address as it is. */
SECTIONS {
	.text 0 : { KEEP(*(.gate)) *(.text*) ipmon_code_end = .; *(.rodata*) }
	.forbidden : { *(.data*) *(.bss*) *(.got) *(.got.plt) }
	/DISCARD/ : { *(.eh_frame*) *(.note*) *(.comment) }
}
ASSERT(SIZEOF(.forbidden) == 0, "ipmon may have no writable data and no relocations")
