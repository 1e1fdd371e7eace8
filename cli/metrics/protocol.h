/*
 * What dmvx-run and dmvxd agree on with dmvx-metrics, the program that serves --metrics.
 *
 * Its web server knows nothing of dmvx. For a scrape it sends one byte to its source, over a packet
 * socket, and gets back one packet of Prometheus's text. It ends when the source hangs up.
 */
#pragma once

#include <stdio.h>

#include "base/types.h"

#define METRICS_PROGRAM "lib/dmvx/dmvx-metrics"
#define METRICS_PREFIX "dmvx_"
#define METRICS_TEXT_MAX (128 * KIB)

/* The first packet from dmvx-metrics. Anything else says why it could not start. */
#define METRICS_READY "ready"

/* The descriptors that it starts with. */
enum metrics_fd {
	METRICS_LISTENER = 3,
	METRICS_STARTER,  /* A packet socket to whoever started it. For dmvxd, also the source. */
	METRICS_LIFELINE, /* Only for a run: a file that is locked for as long as the run lasts. */
	METRICS_FD_END,
};

typedef void metrics_printer(FILE *out);

/* A source's side of one scrape. It never waits to send. False once the web server has gone. */
bool metrics_answer(int fd, metrics_printer *print);

/* Names are given without METRICS_PREFIX. One that ends in _total is a counter's. */
void metrics_heading(FILE *out, const char *name, const char *help);

/* The heading and the only sample of a metric that has no labels. */
void metrics_write_one(FILE *out, const char *name, u64 value, const char *help);

bool metrics_ends_with(const char *name, const char *end);
