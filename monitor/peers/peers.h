/* The monitors on the other hosts, as reached through the connector. A follower has one peer. */
#pragma once

#include "connector/connector.h"
#include "proto/message.h"

/* The connector has been started with these links. */
void peers_start(struct connector *connector, struct link *const links[], unsigned count);

/* NULL until then. */
struct connector *peers_connector(void);
unsigned peers_count(void);
const char *peers_name(unsigned peer);

/* A bit for each peer that has not been dropped. */
unsigned peers_live(void);
void peers_drop(unsigned peer);

void peers_send_to(unsigned peer, const Dmvx__Control *message);
void peers_send(const Dmvx__Control *message);
void peers_send_mark(Dmvx__Control__BodyCase body, Dmvx__Mark mark);
