/*
 * The desk at which a run answers dmvx status and its like, and never waits for a client. The
 * leader's monitor has it, and between two generations the keeper. For monitor/run/ and keeper/.
 */
#pragma once

#include <ev.h>
#include <jansson.h>

#include "monitor/status.h"

#define DESK_CLIENTS_MAX 16

struct desk {
	struct ev_loop *loop;
	json_t *(*answer)(const char *request, const struct ucred *asker);
	bool (*is_programs)(pid_t pid);

	ev_io listener;
	ev_timer pause;
	unsigned admitted;
	struct desk_client {
		ev_io io;
		struct ucred peer;
		bool outsider;
	} clients[DESK_CLIENTS_MAX];
};

/* A socket with the run's name, which refuses clients until a desk opens on it; or -1. */
int desk_socket(const char *id);

/* The caller has set the first three members, and keeps the socket. */
bool desk_open(struct desk *desk, int socket);

/* Hangs up on its clients, which then try again. */
void desk_close(struct desk *desk);

/* The fields of a run's state that never change. */
json_t *desk_identity(const char *name, const char *program);
