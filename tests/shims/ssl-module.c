/* A module for host.c. Each function is a different way to begin using OpenSSL. */
#define OPENSSL_SUPPRESS_DEPRECATED
#include <openssl/rand.h>
#include <openssl/sha.h>
#include <openssl/ssl.h>
#include <string.h>

int by_tail_call(unsigned char *bytes, int size)
{
	return RAND_bytes(bytes, size);
}

int by_key(unsigned char *bytes, int size)
{
	EVP_PKEY_CTX *context = EVP_PKEY_CTX_new_id(EVP_PKEY_X25519, NULL);
	EVP_PKEY *key = NULL;
	size_t room = size;

	return EVP_PKEY_keygen_init(context) == 1 && EVP_PKEY_keygen(context, &key) == 1 &&
	       EVP_PKEY_get_raw_private_key(key, bytes, &room);
}

int by_client_hello(unsigned char *bytes, int size)
{
	SSL *client = SSL_new(SSL_CTX_new(TLS_client_method()));
	BIO *sent = BIO_new(BIO_s_mem());
	unsigned char *hello;

	SSL_set_bio(client, BIO_new(BIO_s_mem()), sent);
	SSL_connect(client);
	long length = BIO_get_mem_data(sent, &hello);

	return length > 0 && size == SHA256_DIGEST_LENGTH && SHA256(hello, length, bytes);
}

static int give_sevens(unsigned char *bytes, int size)
{
	memset(bytes, 0x77, size);
	return 1;
}

int by_own_generator(unsigned char *bytes, int size)
{
	static const RAND_METHOD sevens = { .bytes = give_sevens };

	return RAND_status() && RAND_set_rand_method(&sevens) && RAND_bytes(bytes, size) == 1;
}

/* As Tor does, which trusts no engine. */
int by_default_generator(unsigned char *bytes, int size)
{
	if (!RAND_status() ||
	    (RAND_get_rand_method() != RAND_OpenSSL() && !RAND_set_rand_method(RAND_OpenSSL())))
		return 0;
	return RAND_bytes(bytes, size);
}
