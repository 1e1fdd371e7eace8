/* Makes bytes from a program or a peer safe to show. */
#pragma once

#include "base/types.h"

/*
 * Returns one line of valid UTF-8, for the caller to free. Control characters, characters that
 * reorder text and bytes that are not UTF-8 become \xNN. Escaping twice changes nothing more.
 */
char *escape(const void *bytes, size_t size);
