/* The monitor's handle on its connector, a process that moves streams and control messages. */
#pragma once

#include "connector/link/link.h"
#include "connector/pump/ledger.h"
#include "connector/pump/shared.h"

struct connector;

/* Called from the monitor's loop. A peer is an index into the links. */
struct connector_events {
	void (*message)(unsigned peer, const Dmvx__Control *message);
	/* Once for each peer, after its last message. If the connector dies, all are lost. */
	void (*lost)(unsigned peer, const char *reason);
	/* A variant wrote cursors that cannot be true. The stream no longer moves. */
	void (*tampered)(u32 stream);
};

/* What the leader hears of a follower whose link fails. */
struct absence_events {
	void (*relinked)(unsigned peer);
	/* It still holds the streams back, until it is dropped or falls behind. */
	void (*away)(unsigned peer, const char *reason);
	/* One that is behind could now be waited for, with no long pause. */
	void (*near)(unsigned peer);
	/* It has checked all that there was when it joined. */
	void (*back)(unsigned peer);
};

/*
 * Forks the connector, which takes over the links. It ends when the monitor does, after sending
 * what it has been given. A link that is silent for timeout_ms is lost.
 */
struct connector *connector_start(struct ev_loop *loop, bool follower, struct link *const links[],
				  unsigned count, u32 timeout_ms,
				  const struct connector_events *events, struct error *error);

/* Calls back when a cursor moves of a stream whose waiter is WAITER_MONITOR. */
void connector_tell_moves(struct connector *connector, void (*moved)(u32 stream));

/* Leader: the function is told whenever the followers have passed the record of a held write. */
typedef void confirmation_handler(u32 stream, const struct confirmation *confirmation);
void connector_tell_confirmations(struct connector *connector, confirmation_handler *handler);

/* A follower learns the timeout from the leader's policy. */
void connector_set_timeout(struct connector *connector, u32 timeout_ms);

/*
 * Leader: from now on a link between hosts that is reset, or falls silent, is replaced by a new one
 * to the same address if that can be had within the timeout. Nothing is lost or repeated. After
 * the timeout the peer is lost, or else away for at most rejoin_ms. The events must last.
 */
void connector_allow_resuming(struct connector *connector, u32 rejoin_ms,
			      const struct absence_events *events);

/*
 * Leader: that peer falls behind. Streams go on without it, and what it misses goes to the empty
 * file, which this takes over. It is lost if that is more than the limit.
 */
void connector_spool(struct connector *connector, unsigned peer, int file, u64 limit);

/* While it is behind, it is sent each stream only as far as this says. */
void connector_grant(struct connector *connector, unsigned peer, u32 stream, u64 position);

/* Answers its Miss, from the spool or else from the kept ring. */
void connector_recall(struct connector *connector, unsigned peer, const struct recall *recall);

/* It is sent everything, and holds the streams back again. */
void connector_join(struct connector *connector, unsigned peer);

/*
 * From now on the monitor and the connector watch each other. When one has not run for most of the
 * timeout, the peers are told and then lost. A frozen monitor is woken to hear that, or else
 * killed.
 */
void connector_watch(struct connector *connector, u32 timeout_ms);

/*
 * Starts moving a stream through the buffer in that memfd, which the caller keeps. Nothing is sent
 * to a follower until it has opened the stream too, which it may do before or after the leader.
 * If the buffer cannot be passed on or mapped, all peers are lost and the connector ends.
 */
void connector_open(struct connector *connector, u32 stream, int buffer);

/*
 * Leader: sends what the stream holds, and polls it again if it was idle. The order goes with the
 * next other one, or when the loop is about to sleep. For a monitor that waits in other ways, it
 * goes at once outside the loop, for stream 0, and for the stream that the ledger is wanted for.
 */
void connector_flush(struct connector *connector, u32 stream);

/* Forgets the stream. Whatever still arrives for it is dropped. */
void connector_close(struct connector *connector, u32 stream);

/* Queues a message. One to a lost peer is dropped. Attention and Checked wait as a flush does. */
void connector_send(struct connector *connector, unsigned peer, const Dmvx__Control *message);

/*
 * Leader: ends that link, and streams go on at the pace of the followers that are left, if any.
 * Until it is dropped, even a lost follower holds them back.
 */
void connector_drop(struct connector *connector, unsigned peer);

/*
 * What carries that link: "local", "tcp" or "rdma". It is settled by the peer's first message. If
 * RDMA was tried in vain, the detour says why, going on from "follower NAME". Else it is NULL.
 */
const char *connector_transport(const struct connector *connector, unsigned peer);
const char *connector_detour(const struct connector *connector, unsigned peer);

/* False once it has died, frozen or been stopped. */
bool connector_lives(const struct connector *connector);

struct connector_counters connector_counters(const struct connector *connector);

/* The leader's connector may be writing it at any moment. NULL unless that lives. */
struct ledger *connector_ledger(const struct connector *connector);

/* Lets the connector send what is queued, and waits briefly for it to end. */
void connector_stop(struct connector *connector);

/* Stops it, and frees the handle. Not from within an event. */
void connector_free(struct connector *connector);

/*
 * What the connector counts on, and what it leaves behind:
 * - A stream's number is used again only long after every follower has finished with it.
 * - kept_head is stored before the head that covers its record.
 * - connector_start() forgets the links in the caller.
 * - There are no events about a peer after connector_drop(), and none after connector_stop().
 * - After connector_stop() the handle still gives the counters, and every other call does nothing.
 */
