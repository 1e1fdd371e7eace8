/* Lets one variant behave differently from the others. For the cases in this folder. */
#pragma once

#include "tests/programs/check.h"

/* Whether this variant is the one that $ODD_VARIANT names. It makes no call, and natively is false.
 */
bool is_odd(void);

/* Creates a directory whose name differs in the odd variant. */
void differ_in_path(void);

/* Writes to the file "data", with another last byte in the odd variant. */
void differ_in_last_byte(size_t size);
