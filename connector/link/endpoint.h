/*
 * One end of a reliable RDMA connection: how it is made, and what it holds. None of this survives a
 * fork, so only the process that will use it may open one. Errors go on from "this host".
 * For connector/.
 */
#pragma once

#include <rdma/rdma_cma.h>

#include "base/error.h"

/* Each direction has this many buffers, and each message takes one. */
#define MESSAGE_SLOTS 32U
#define MESSAGE_SIZE_MAX (16 * KIB)

/* What lets a connection in. It is told to the one peer that is expected. */
struct invitation {
	u16 port;
	u8 cookie[16];
};

struct endpoint {
	struct rdma_event_channel *events;
	struct rdma_cm_id *listener, *id;
	struct ibv_pd *domain;
	struct ibv_comp_channel *notices;
	struct ibv_cq *completions;
	struct ibv_mr *memory;
	u8 (*slots)[MESSAGE_SIZE_MAX]; /* Those for receiving, then those for sending. */
	u32 inline_size;
	u32 timeout_ms;
	int fd; /* Readable when either channel is. */
};

/* Takes the device that has that address. Sends are retried for the timeout, or 34 s. */
struct endpoint *endpoint_open(struct sockaddr_storage own, u32 timeout_ms, struct error *error);

bool endpoint_invite(struct endpoint *endpoint, struct invitation *invitation, struct error *error);

/* Answers the requests that have come. Once it has accepted one, the endpoint has an "id". */
void endpoint_answer(struct endpoint *endpoint, const struct invitation *invitation);

bool endpoint_dial(struct endpoint *endpoint, struct sockaddr_storage peer,
		   const struct invitation *invitation, u64 deadline, struct error *error);

/* Offers that slot to the peer's next message. */
bool endpoint_post_receive(struct endpoint *endpoint, u32 slot);

/* Empties both channels, and returns false if the connection has ended. */
bool endpoint_clear_events(struct endpoint *endpoint);

/* It may be NULL. */
void endpoint_close(struct endpoint *endpoint);
