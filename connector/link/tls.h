/* TLS 1.3 with a pre-shared key, from one queue to another. It does no I/O. For connector/. */
#pragma once

#include "connector/link/key.h"
#include "connector/link/queue.h"

/* Well inside what RFC 8446, section 5.5, allows AES-GCM under one key. */
#define RECORDS_PER_KEY (1U << 18)

/* Whom a daemon lets in. Handshakes look at it as they go, so it may change between their steps. */
struct admission {
	const struct link_key *keys;
	size_t key_count;
	bool full;
};

enum handshake {
	HANDSHAKE_DONE,
	HANDSHAKE_PENDING,
	HANDSHAKE_CUT, /* The carrier ended. */
	HANDSHAKE_WRONG_KEY,
	HANDSHAKE_WRONG_VERSION,
	HANDSHAKE_FULL,
	HANDSHAKE_STRANGER,
};

struct tls;

/* Sets OpenSSL up, which takes milliseconds, so that children need not. It involves no key. */
void tls_prepare_client(void);

/* The queues hold what the carrier has received and is to send. The key must last the handshake. */
struct tls *tls_client(const struct link_key *key, struct queue *received, struct queue *to_send);
struct tls *tls_server(const struct admission *admission, struct queue *received,
		       struct queue *to_send);

/* A client that asks this before its handshake goes on to offer RDMA, if the server knows of it. */
void tls_announce_offer(struct tls *tls);
bool tls_expects_offer(const struct tls *tls);

enum handshake tls_handshake(struct tls *tls);

/* After the handshake: bytes that only its two ends know, and that differ for each label. */
bool tls_derive(const struct tls *tls, const char *label, u8 *bytes, size_t size);

/* Encrypts and empties the queue. */
bool tls_seal(struct tls *tls, struct queue *plain);

/* Decrypts every whole record onto the queue. False if one is not the peer's. */
bool tls_unseal(struct tls *tls, struct queue *plain);

/* Wipes the secrets, and tells the peer nothing. */
void tls_free(struct tls *tls);
