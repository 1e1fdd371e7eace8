/* What the cases on mapped files share. */
#pragma once

#include "tests/programs/divergence/odd.h"

/* The file "data", which a case that diverges may leave behind; and a memfd. Both hold zeros. */
int make_data(size_t size);
int make_memfd(size_t size);

/* It differs between variants. */
void store_address(void *at);
bool holds_address(const void *at);
