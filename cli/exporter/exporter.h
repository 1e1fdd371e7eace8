/* The parts of dmvx-metrics. cli/metrics/protocol.h says how it is started. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

/* Starts to serve the source's text at /metrics. After this the process is confined. */
bool http_start(int listener, int source, struct error *error);

/* Returns when the source hangs up. */
void http_serve(void);

/* Answers the web server with the metrics of the run that this pid leads, until either ends. */
_Noreturn void relay_serve(int server, pid_t launcher, const char *name, time_t since);
