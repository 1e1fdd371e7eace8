/* Least privilege for the parts that read what the network sends. None of it can be undone. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

/* A connector's first step. An RDMA device serves only the credentials that it was opened with. */
bool confine_privileges(struct error *error);

/*
 * Its second, for every thread: only the calls that move bytes over descriptors that it already
 * has. The one process that it can signal is its monitor, to wake it or to end it.
 */
bool confine_connector(pid_t monitor, struct error *error);

/* No capabilities, now or after an exec. */
bool confine_follower(struct error *error);

/*
 * No new privileges, and of root's capabilities only those that reach files and trace followers.
 * dmvxd can have no filter: followers would inherit it, and it would hide their calls.
 */
bool confine_daemon(struct error *error);
