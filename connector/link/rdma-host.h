/* What this host has for RDMA, learnt without opening a device. For connector/ and dmvx doctor. */
#pragma once

#include "base/error.h"

/* What one link locks in memory, and an allowance for the adapter's own queues. */
#define RDMA_LOCKED_SIZE (1100 * KIB)

bool rdma_host_has_device(void);

/* Whether this process could use RDMA. The error goes on from "this host". */
bool rdma_host_check(struct error *error);
