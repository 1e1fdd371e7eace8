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

/* A bit for each peer that is waited for. */
unsigned peers_live(void);
void peers_drop(unsigned peer);

/*
 * A follower that is cut off may fall behind, and is then no longer live. It is late from then
 * until it has checked all that it missed, and is made live again shortly before that, when it
 * joins.
 */
void peers_fall_behind(unsigned peer);
void peers_join(unsigned peer);
void peers_caught_up(unsigned peer);
unsigned peers_behind(void);
unsigned peers_late(void);
unsigned peers_ever_late(void);

/* Those that have not been dropped. */
unsigned peers_heard(void);

void peers_send_to(unsigned peer, const Dmvx__Control *message);
/* To those that are live. */
void peers_send(const Dmvx__Control *message);
void peers_send_mark(Dmvx__Control__BodyCase body, Dmvx__Mark mark);

/* From now on the function is shown each message that is sent. */
void peers_overhear(void (*overhear)(unsigned peer, const Dmvx__Control *message));
