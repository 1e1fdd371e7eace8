/* The ELF and DWARF headers. libev's must come first: they both have an EV_NONE. */
#pragma once

#include <ev.h>

#include <dwarf.h>
#include <elfutils/libdwelf.h>
