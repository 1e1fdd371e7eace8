/* Runs a seccomp program as the kernel would. */
#pragma once

#include <linux/filter.h>
#include <linux/seccomp.h>

#include "base/types.h"

/* Whether seccomp would accept it. */
bool bpf_is_valid(const struct sock_filter *code, size_t length);

/* The program must be valid. */
u32 bpf_run(const struct sock_filter *code, const struct seccomp_data *data);
