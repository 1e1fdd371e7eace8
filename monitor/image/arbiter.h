/* The monitor's side of the kernel arbiter. arbiter_open() is for cli/ too. */
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "proto/control.pb-c.h"

struct task;

/* The module's device, or -1. */
int arbiter_open(struct error *error);

/* For this host alone. Fails only if the module was asked for by name. */
bool arbiter_choose(Dmvx__Arbiter wanted, struct error *error);
bool arbiter_is_module(void);
const char *arbiter_name(void);

/* These two do nothing without the module. The process has just been seized: */
bool arbiter_register(pid_t pid, u64 window, struct error *error);

/* The loader and libc have set the new image up. */
void arbiter_start(struct task *task);
