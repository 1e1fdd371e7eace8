#include "connector/link/tls.h"

#include <openssl/err.h>
#include <openssl/hmac.h>
#include <openssl/ssl.h>
#include <string.h>

#include "base/slab.h"

#define SUITE "TLS_AES_128_GCM_SHA256"
#define SUITE_ID ((const u8 *)"\x13\x01")
#define RECORD_SIZE SSL3_RT_MAX_PLAIN_LENGTH

/* A key's identity is the version of the framing, then a name that tells nothing of the key. */
#define VERSION "dmvx-link-1 "
#define VERSION_SIZE (sizeof(VERSION) - 1)
#define IDENTITY_SIZE (VERSION_SIZE + SHA256_DIGEST_LENGTH)

/* The application protocol, after its length, in which the first frames choose the carrier. */
#define OFFER_PROTOCOL "\013dmvx-rdma-1"
#define OFFER_PROTOCOL_SIZE (sizeof(OFFER_PROTOCOL) - 1)

struct tls {
	SSL *ssl;
	const struct link_key *key;	   /* A client's. */
	const struct admission *admission; /* A server's. */
	u8 identity[IDENTITY_SIZE];
	enum handshake refusal; /* Why a server would say no, from what it has seen so far. */
	size_t records;		/* Sealed under the present key. */
};

static struct slab_type tls_slabs = SLAB_TYPE(struct tls);

/* How a server tells a client why it refuses. */
static const int alerts[] = {
	[HANDSHAKE_WRONG_KEY] = SSL_AD_UNKNOWN_PSK_IDENTITY,
	[HANDSHAKE_WRONG_VERSION] = SSL_AD_PROTOCOL_VERSION,
	[HANDSHAKE_FULL] = SSL_AD_ACCESS_DENIED,
	[HANDSHAKE_STRANGER] = SSL_AD_HANDSHAKE_FAILURE,
};

static int bio_write(BIO *bio, const char *bytes, size_t size, size_t *done)
{
	queue_append(BIO_get_data(bio), bytes, size);
	*done = size;
	return 1;
}

static int bio_read(BIO *bio, char *bytes, size_t size, size_t *done)
{
	struct queue *queue = BIO_get_data(bio);

	BIO_clear_retry_flags(bio);
	*done = smaller(size, queue_size(queue));
	if (!*done) {
		BIO_set_retry_read(bio);
		return 0;
	}
	memcpy(bytes, queue_front(queue), *done);
	queue_consume(queue, *done);
	return 1;
}

static long bio_control(BIO *bio, int command, long number, void *pointer)
{
	(void)bio, (void)number, (void)pointer;
	return command == BIO_CTRL_FLUSH;
}

static BIO *bio_over(struct queue *queue)
{
	static BIO_METHOD *method;

	if (!method) {
		method = must(BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "queue"));
		BIO_meth_set_write_ex(method, bio_write);
		BIO_meth_set_read_ex(method, bio_read);
		BIO_meth_set_ctrl(method, bio_control);
	}

	BIO *bio = must(BIO_new(method));

	BIO_set_data(bio, queue);
	BIO_set_init(bio, 1);
	return bio;
}

static void identify(const struct link_key *key, u8 identity[IDENTITY_SIZE])
{
	static const u8 label[] = "dmvx key identity";

	memcpy(identity, VERSION, VERSION_SIZE);
	must(HMAC(EVP_sha256(), key->bytes, KEY_SIZE, label, sizeof(label) - 1,
		  identity + VERSION_SIZE, NULL));
}

/* OpenSSL takes an external key in the form of a session to resume. */
static int make_session(SSL *ssl, const struct link_key *key, SSL_SESSION **session)
{
	*session = must(SSL_SESSION_new());
	if (SSL_SESSION_set1_master_key(*session, key->bytes, KEY_SIZE) &&
	    SSL_SESSION_set_cipher(*session, SSL_CIPHER_find(ssl, SUITE_ID)) &&
	    SSL_SESSION_set_protocol_version(*session, TLS1_3_VERSION))
		return 1;
	SSL_SESSION_free(*session);
	*session = NULL;
	return 0;
}

static int offer_key(SSL *ssl, const EVP_MD *digest, const u8 **identity, size_t *size,
		     SSL_SESSION **session)
{
	struct tls *tls = SSL_get_app_data(ssl);

	(void)digest; /* There is one suite, so it is always the session's. */
	identify(tls->key, tls->identity);
	*identity = tls->identity;
	*size = IDENTITY_SIZE;
	return make_session(ssl, tls->key, session);
}

static int find_key(SSL *ssl, const u8 *identity, size_t size, SSL_SESSION **session)
{
	struct tls *tls = SSL_get_app_data(ssl);

	*session = NULL;
	/* A hello can hold thousands of identities. Ours hold one, so only one costs any work. */
	if (tls->refusal != HANDSHAKE_STRANGER)
		return 1;
	tls->refusal = HANDSHAKE_WRONG_VERSION;
	if (size != IDENTITY_SIZE || memcmp(identity, VERSION, VERSION_SIZE) != 0)
		return 1;
	tls->refusal = HANDSHAKE_WRONG_KEY;
	for (size_t i = 0; i < tls->admission->key_count; i++) {
		identify(&tls->admission->keys[i], tls->identity);
		if (!CRYPTO_memcmp(identity, tls->identity, IDENTITY_SIZE))
			return make_session(ssl, &tls->admission->keys[i], session);
	}
	return 1;
}

/* The server-name callback is the one that runs after the key is checked and can pick an alert. */
static int admit(SSL *ssl, int *alert, void *unused)
{
	struct tls *tls = SSL_get_app_data(ssl);

	(void)unused;
	if (SSL_session_reused(ssl)) {
		tls->refusal = tls->admission->full ? HANDSHAKE_FULL : HANDSHAKE_STRANGER;
		if (!tls->admission->full)
			return SSL_TLSEXT_ERR_NOACK;
	}
	*alert = alerts[tls->refusal];
	return SSL_TLSEXT_ERR_ALERT_FATAL;
}

static int choose_protocol(SSL *ssl, const u8 **chosen, u8 *chosen_size, const u8 *list,
			   unsigned size, void *unused)
{
	(void)ssl, (void)unused;
	if (size != OFFER_PROTOCOL_SIZE || memcmp(list, OFFER_PROTOCOL, size) != 0)
		return SSL_TLSEXT_ERR_NOACK;
	*chosen_size = list[0];
	*chosen = list + 1;
	return SSL_TLSEXT_ERR_OK;
}

static SSL_CTX *make_context(const SSL_METHOD *method)
{
	/* OPENSSL_CONF in the environment is meant for the program, and could name code to load. */
	OPENSSL_init_ssl(OPENSSL_INIT_NO_LOAD_CONFIG, NULL);

	SSL_CTX *context = must(SSL_CTX_new(method));

	if (!SSL_CTX_set_min_proto_version(context, TLS1_3_VERSION) ||
	    !SSL_CTX_set_ciphersuites(context, SUITE) || !SSL_CTX_set_num_tickets(context, 0)) {
		complain("this OpenSSL lacks TLS 1.3 with " SUITE);
		_Exit(STATUS_CANNOT_START);
	}
	SSL_CTX_set_options(context, SSL_OP_NO_TICKET);
	SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
	return context;
}

static struct tls *tls_new(SSL_CTX *context, struct queue *received, struct queue *to_send)
{
	struct tls *tls = slab_new(&tls_slabs);

	tls->ssl = must(SSL_new(context));
	tls->refusal = HANDSHAKE_STRANGER;
	SSL_set_app_data(tls->ssl, tls);
	SSL_set_bio(tls->ssl, bio_over(received), bio_over(to_send));
	return tls;
}

static SSL_CTX *client_context(void)
{
	static SSL_CTX *context;

	if (!context) {
		context = make_context(TLS_client_method());
		SSL_CTX_set_psk_use_session_callback(context, offer_key);
		/* A server may ignore the key and show a certificate. We trust none. */
		SSL_CTX_set_verify(context, SSL_VERIFY_PEER, NULL);
	}
	return context;
}

void tls_prepare_client(void)
{
	client_context();
}

struct tls *tls_client(const struct link_key *key, struct queue *received, struct queue *to_send)
{
	struct tls *tls = tls_new(client_context(), received, to_send);

	tls->key = key;
	SSL_set_connect_state(tls->ssl);
	return tls;
}

struct tls *tls_server(const struct admission *admission, struct queue *received,
		       struct queue *to_send)
{
	static SSL_CTX *context;

	if (!context) {
		context = make_context(TLS_server_method());
		SSL_CTX_set_psk_find_session_callback(context, find_key);
		SSL_CTX_set_tlsext_servername_callback(context, admit);
		SSL_CTX_set_alpn_select_cb(context, choose_protocol, NULL);
	}

	struct tls *tls = tls_new(context, received, to_send);

	tls->admission = admission;
	SSL_set_accept_state(tls->ssl);
	return tls;
}

void tls_announce_offer(struct tls *tls)
{
	SSL_set_alpn_protos(tls->ssl, (const u8 *)OFFER_PROTOCOL, OFFER_PROTOCOL_SIZE);
}

bool tls_expects_offer(const struct tls *tls)
{
	const u8 *chosen;
	unsigned size;

	SSL_get0_alpn_selected(tls->ssl, &chosen, &size);
	return size;
}

static enum handshake heard_refusal(void)
{
	int alert = ERR_GET_REASON(ERR_peek_last_error()) - SSL_AD_REASON_OFFSET;

	for (enum handshake why = HANDSHAKE_WRONG_KEY; why < HANDSHAKE_STRANGER; why++)
		if (alerts[why] == alert)
			return why;
	return HANDSHAKE_STRANGER;
}

enum handshake tls_handshake(struct tls *tls)
{
	ERR_clear_error();

	int result = SSL_do_handshake(tls->ssl);

	/* Only a "resumed" session proves that the peer has the key. */
	if (result == 1)
		return SSL_session_reused(tls->ssl) ? HANDSHAKE_DONE : HANDSHAKE_STRANGER;
	if (SSL_get_error(tls->ssl, result) == SSL_ERROR_WANT_READ)
		return HANDSHAKE_PENDING;
	return tls->admission ? tls->refusal : heard_refusal();
}

bool tls_derive(const struct tls *tls, const char *label, u8 *bytes, size_t size)
{
	return SSL_export_keying_material(tls->ssl, bytes, size, label, strlen(label), NULL, 0,
					  0) == 1;
}

bool tls_seal(struct tls *tls, struct queue *plain)
{
	size_t size = queue_size(plain);

	if (!size)
		return true;
	/* OpenSSL never changes keys by itself, and a run may last for years. */
	if (tls->records >= RECORDS_PER_KEY) {
		tls->records = 0;
		if (!SSL_key_update(tls->ssl, SSL_KEY_UPDATE_NOT_REQUESTED))
			return false;
	}
	tls->records += size / RECORD_SIZE + 1;
	if (!SSL_write_ex(tls->ssl, queue_front(plain), size, &size))
		return false;
	queue_consume(plain, size);
	return true;
}

bool tls_unseal(struct tls *tls, struct queue *plain)
{
	size_t size;

	ERR_clear_error();
	while (SSL_read_ex(tls->ssl, queue_reserve(plain, RECORD_SIZE), RECORD_SIZE, &size))
		plain->end += size;
	return SSL_get_error(tls->ssl, 0) == SSL_ERROR_WANT_READ;
}

void tls_free(struct tls *tls)
{
	if (tls)
		SSL_free(tls->ssl);
	slab_free(&tls_slabs, tls);
}
