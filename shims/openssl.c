/*
 * OpenSSL mixes the addresses of its generator and of the thread into its output. Before a
 * libcrypto (1.1 or 3) is first used, it is given a generator that only calls getrandom().
 *
 * libcrypto may arrive by dlopen() at any time. So the functions through which its use begins are
 * wrapped, and each goes on to the real one. Its calls to itself come here too, unless it was
 * linked with -Bsymbolic; only then does a program need to call one of these functions itself.
 */
#include <dlfcn.h>
#include <errno.h>

#include "base/order.h"
#include "shims/shim.h"
#include "shims/symbols.h"

#define LIBRARIES_MAX 8

/* RAND_METHOD, whose layout is part of OpenSSL's ABI. */
struct rand_method {
	int (*seed)(const void *bytes, int size);
	int (*bytes)(u8 *bytes, int size);
	void (*cleanup)(void);
	int (*add)(const void *bytes, int size, double entropy);
	int (*pseudorand)(u8 *bytes, int size);
	int (*status)(void);
};

typedef int set_method_fn(const struct rand_method *method);

/* Stands for any function whose arguments and result travel in integer registers. */
typedef long entry_fn(long, long, long, long, long, long);

struct entry {
	const char *name;
	bool called_under_lock; /* By libcrypto itself, so that setting a generator would hang. */

	/* A shortcut for libcrypto's calls to itself, made for every digest and TLS record. */
	bool claimed;
	struct segment code;
	entry_fn *real;
};

/* Seeds are dropped: the kernel needs none, and a program's may well hold addresses. */
static int ignore_seed(const void *bytes, int size)
{
	(void)bytes, (void)size;
	return 1;
}

static int ignore_addition(const void *bytes, int size, double entropy)
{
	(void)entropy;
	return ignore_seed(bytes, size);
}

static int give_bytes(u8 *bytes, int size)
{
	return size >= 0 && entropy_fill(bytes, (size_t)size);
}

static int always_ready(void)
{
	return 1;
}

static const struct rand_method from_kernel = {
	.seed = ignore_seed,
	.bytes = give_bytes,
	.add = ignore_addition,
	.pseudorand = give_bytes,
	.status = always_ready,
};

/* By path, as the loader holds it. */
static const char *adopted[LIBRARIES_MAX];

static bool is_adopted(const char *library)
{
	for (size_t i = 0; i < LIBRARIES_MAX; i++)
		if (load_acquire(&adopted[i]) == library)
			return true;
	return false;
}

/* Keeps the library loaded for good, so that what is remembered about it stays true. */
static bool pin(const char *library)
{
	return dlopen(library, RTLD_LAZY | RTLD_NOLOAD) != NULL;
}

/* Only once, so that a generator which the program sets later stays. Racing threads do no harm. */
static void adopt(const char *library)
{
	if (is_adopted(library))
		return;
	set_method_fn *set_method = symbols_in(library, "RAND_set_rand_method");

	if (!set_method || !pin(library) || !set_method(&from_kernel))
		return;
	for (size_t i = 0; i < LIBRARIES_MAX && !is_adopted(library); i++)
		(void)shared_replace(&adopted[i], NULL, library);
}

static entry_fn *look_up(struct entry *entry, const void *caller)
{
	entry_fn *real = symbols_meant(caller, entry->name);
	struct segment code = symbols_segment(real);
	bool inner = segment_holds(&code, caller);

	if (real && !(inner && entry->called_under_lock))
		adopt(code.object);
	if (inner && !shared_swap(&entry->claimed, true) && pin(code.object)) {
		entry->code = code;
		store_release(&entry->real, real);
	}
	return real;
}

static entry_fn *prepare(struct entry *entry, const void *caller)
{
	entry_fn *real = load_acquire(&entry->real);
	int before = errno;

	if (real && segment_holds(&entry->code, caller))
		return real;
	real = look_up(entry, caller);
	errno = before;
	return real;
}

/* With no libcrypto loaded, as after a probe by dlsym(), the call fails in OpenSSL's way. */
#define WRAP(function, locked)                                                                  \
	EXPORTED long function(long a, long b, long c, long d, long e, long f)                  \
	{                                                                                       \
		static struct entry entry = { .name = #function, .called_under_lock = locked }; \
		entry_fn *real = prepare(&entry, __builtin_return_address(0));                  \
                                                                                                \
		return real ? real(a, b, c, d, e, f) : 0;                                       \
	}
#define ENTRY(function) WRAP(function, false)

/*
 * Some programs go back to this, the library's own generator, if they find another in use. To them
 * ours is that one. libcrypto itself must get the true answer, or it would pass ours over.
 */
EXPORTED const struct rand_method *RAND_OpenSSL(void)
{
	static struct entry entry = { .name = "RAND_OpenSSL", .called_under_lock = true };
	const void *caller = __builtin_return_address(0);
	entry_fn *real = prepare(&entry, caller);
	struct segment code = symbols_segment(real);

	return segment_holds(&code, caller) ? (const void *)real(0, 0, 0, 0, 0, 0) : &from_kernel;
}

/* libssl calls this before anything else, so it covers all of TLS. */
WRAP(OPENSSL_init_crypto, true)

/* Programs that use libcrypto alone need not initialise it. */
ENTRY(RAND_bytes)
ENTRY(RAND_bytes_ex)
ENTRY(RAND_priv_bytes)
ENTRY(RAND_priv_bytes_ex)
ENTRY(RAND_status)
ENTRY(BN_rand)
ENTRY(BN_rand_range)
ENTRY(EVP_PKEY_CTX_new)
ENTRY(EVP_PKEY_CTX_new_id)
ENTRY(EVP_PKEY_CTX_new_from_name)
ENTRY(EVP_PKEY_CTX_new_from_pkey)
ENTRY(EVP_DigestSignInit)
ENTRY(EC_KEY_generate_key)
ENTRY(RSA_generate_key_ex)
