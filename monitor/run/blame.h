/* Who brought about a divergence or a crash, and with what. */
#pragma once

#include <jansson.h>

#include "monitor/run/history.h"

/* Tells the connector how much of each input the policy lets it keep. */
void blame_start(void);

/*
 * Adds "inputs" to an event, and "client" and "client_transport" unless there is doubt.
 * "in_output" says that the variants made the same call at that place, and differed in what it
 * sent. Returns the client's input, or else the last one, or NULL.
 */
const struct ledger_item *blame_client(json_t *fields, const struct history *history,
				       struct task_place place, bool in_output);

/*
 * What a descriptor was at that place, made with malloc, or NULL. "present" describes it as it is
 * now. That is used only if the descriptor has not been closed since, and is otherwise freed.
 */
char *blame_descriptor(const struct history *history, struct task_place place, int fd,
		       char *present);
