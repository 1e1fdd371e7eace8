/* Moving bytes over a link, without ever blocking. For connector/ and dmvxd's listener. */
#pragma once

#include "connector/link/carrier.h"
#include "connector/link/link.h"
#include "connector/link/tls.h"

/*
 * The two ends of a keyed link, which take over the carrier. Each starts with a handshake. Unless
 * the client wants TCP, both must go through upgrade.h after it.
 */
struct link *link_client(struct carrier *carrier, const char *name, const struct link_key *key,
			 enum transport wanted);
struct link *link_server(struct carrier *carrier, const char *name,
			 const struct admission *admission);

/* Takes the handshake as far as it can go now. */
enum handshake link_handshake(struct link *link);

/* Before a client's handshake: bytes to send ahead of it, in the clear. */
void link_preface(struct link *link, const void *bytes, size_t size);

/* As tls_derive(). False for a link within a host. */
bool link_derive(const struct link *link, const char *label, u8 *bytes, size_t size);

enum transport link_wanted(const struct link *link);
bool link_expects_offer(const struct link *link);

/* Goes on over another carrier. Nothing may be under way on the old one, which is released. */
void link_switch(struct link *link, struct carrier *carrier);

/* If not, its descriptor only ever becomes readable, and only after link_may_sleep() is true. */
bool link_is_socket(const struct link *link);
bool link_may_sleep(struct link *link, bool reading, bool writing);

/* Where to append bytes for the peer, and where the peer's appear. */
struct queue *link_outbox(struct link *link);
struct queue *link_inbox(struct link *link);

/* How many bytes the carrier has yet to take. */
size_t link_backlog(const struct link *link);

/*
 * Sends what the carrier will take, and returns how much that was. If it cannot send any more, the
 * bytes are dropped: link_pull() reports the end, after all that the peer had sent.
 */
size_t link_push(struct link *link);

/* The two ways in which a link can end through no fault of the peer. */
#define LINK_CLOSED "closed the link"
#define LINK_UNREACHABLE "became unreachable"

/* Receives once, and adds the size to the count. Returns NULL, or why the link has ended. */
const char *link_pull(struct link *link, u64 *count);

/* Tells the peer that nothing more will be sent. */
void link_finish(struct link *link);
