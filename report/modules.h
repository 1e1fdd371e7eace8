/* The code that a process has mapped, and the names of places in it. For report/. */
#pragma once

#include <elfutils/libdwfl.h>

#include "report/backtrace.h"

/* For the caller to dwfl_end(). It has no modules if the task is gone. */
Dwfl *modules_open(pid_t tid);

/* The module that holds the address, or NULL. */
Dwfl_Module *modules_find(Dwfl *modules, u64 address);

/* As much as is known of the address, made with malloc. */
Dmvx__Frame *modules_describe(Dwfl *modules, u64 address);
