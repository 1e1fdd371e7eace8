/*
 * Cheap switches to and from variants. On x86-64 a variant's cpuid traps, and the kernel writes a
 * model-specific register whenever it switches between a thread that has that setting and one that
 * has not. In a virtual machine this can cost more than all the rest of the switch. So the monitor
 * and the connector adopt that setting, where so few cores are allowed that they share a variant's.
 */
#pragma once

/*
 * Call it before each switch: it costs nothing unless this process has executed cpuid since, which
 * still works. The first call takes SIGSEGV, unless that has a handler, and then it does nothing.
 */
void switching_match_variants(void);
