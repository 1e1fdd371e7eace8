/* Calls a function such as mktemp() by name, because the linker warns of each direct use. */
#pragma once

#include <dlfcn.h>

#define OBSOLETE(name) ((__typeof__(&name))dlsym(RTLD_DEFAULT, #name))
