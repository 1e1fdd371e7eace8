#include "base/switching.h"

/* Nothing like cpuid traps here. */
void switching_match_variants(void)
{
}
