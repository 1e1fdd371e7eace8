/* Starts dmvx-metrics for --metrics. For dmvx-run and dmvxd, which link no web server. */
#pragma once

#include "base/error.h"

/* Whether the text is HOST:PORT. It looks nothing up. */
bool metrics_check_address(const char *text, struct error *error);

/* Returns a listening socket, or -1. */
int metrics_listen(const char *text, struct error *error);

/* Starts a server that asks the caller. Returns the socket for metrics_answer(), or -1. */
int metrics_start(int listener, struct error *error);

/*
 * Starts a server for the run that this process is about to lead. The program that it becomes
 * finds no child, descriptor or signal that came of this.
 */
bool metrics_start_for_run(const char *address, const char *name, struct error *error);
