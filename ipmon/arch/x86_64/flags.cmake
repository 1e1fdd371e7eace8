# rbp stays the program's, so that a task stopped inside ipmon can be unwound.
set(IPMON_FLAGS -ffixed-rbp -fomit-frame-pointer -fcf-protection=none)
set(IPMON_NO_VECTORS -mgeneral-regs-only)
