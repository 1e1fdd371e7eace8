/* Memory ordering for words that processes share. Freestanding: every part may use it. */
#pragma once

#include <stdbool.h>

#define load_acquire(word) __atomic_load_n(word, __ATOMIC_ACQUIRE)
#define store_release(word, value) __atomic_store_n(word, value, __ATOMIC_RELEASE)

/*
 * Sleepers and wakers each store their own word, fence, then load the other's, so that at least
 * one of them sees the other. The operations below are fences too.
 */
#define full_fence() __atomic_thread_fence(__ATOMIC_SEQ_CST)
#define shared_swap(word, value) __atomic_exchange_n(word, value, __ATOMIC_SEQ_CST)
#define shared_add(word, value) __atomic_add_fetch(word, value, __ATOMIC_SEQ_CST)
#define shared_or(word, bits) __atomic_or_fetch(word, bits, __ATOMIC_SEQ_CST)
#define shared_and(word, bits) __atomic_and_fetch(word, bits, __ATOMIC_SEQ_CST)
#define shared_replace(word, old, value) __sync_bool_compare_and_swap(word, old, value)
