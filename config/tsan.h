/* SPDX-License-Identifier: BSD-3-Clause */
/* Included ahead of every file in a ThreadSanitizer build, to show it how DPDK orders threads. */
#include <rte_config.h>

/* The trace points ask for this, and this header would otherwise include DPDK's before they do. */
#ifndef ALLOW_EXPERIMENTAL_API
#define ALLOW_EXPERIMENTAL_API
#endif

/* On x86 the ring would rely on compiler barriers. */
#define RTE_USE_C11_MEM_MODEL 1

#include <rte_pause.h>

/*
 * A producer waits for the one before it with a relaxed load, and then releases the entries of
 * both. Processors pass that order on; the C11 model, which ThreadSanitizer follows, does not.
 */
#define rte_wait_until_equal_32(address, value, order) \
	rte_wait_until_equal_32(address, value, __ATOMIC_ACQUIRE)

/*
 * DPDK's libraries are built without the sanitizer, so it does not see the lock of their heap, or
 * that waiting for an lcore follows all that the lcore did. The wrappers below show it both.
 */
#include <pthread.h>
#include <stdlib.h>

#include <rte_hash.h>
#include <rte_launch.h>
#include <rte_malloc.h>

__attribute__((weak)) pthread_mutex_t tsan_eal_lock = PTHREAD_MUTEX_INITIALIZER;

static inline void
tsan_unlock(const int *locked __rte_unused)
{
	pthread_mutex_unlock(&tsan_eal_lock);
}

#define TSAN_LOCKED(call)                                                             \
	__extension__({                                                               \
		const int tsan_locked __attribute__((cleanup(tsan_unlock), unused)) = \
			pthread_mutex_lock(&tsan_eal_lock);                           \
		call;                                                                 \
	})

#define rte_malloc(...) TSAN_LOCKED(rte_malloc(__VA_ARGS__))
#define rte_malloc_socket(...) TSAN_LOCKED(rte_malloc_socket(__VA_ARGS__))
#define rte_zmalloc(...) TSAN_LOCKED(rte_zmalloc(__VA_ARGS__))
#define rte_zmalloc_socket(...) TSAN_LOCKED(rte_zmalloc_socket(__VA_ARGS__))
#define rte_free(...) TSAN_LOCKED(rte_free(__VA_ARGS__))
#define rte_hash_create(...) TSAN_LOCKED(rte_hash_create(__VA_ARGS__))
#define rte_hash_free(...) TSAN_LOCKED(rte_hash_free(__VA_ARGS__))

struct tsan_launch {
	lcore_function_t *run;
	void *arg;
};

static inline int
tsan_run_lcore(void *arg)
{
	struct tsan_launch launch = *(struct tsan_launch *)arg;
	int result = launch.run(launch.arg);

	TSAN_LOCKED(free(arg));
	return result;
}

static inline int
tsan_launch(lcore_function_t *run, void *arg, unsigned int lcore)
{
	struct tsan_launch *launch = malloc(sizeof(*launch));

	*launch = (struct tsan_launch){run, arg};
	return rte_eal_remote_launch(tsan_run_lcore, launch, lcore);
}

static inline int
tsan_after_lcore(int result)
{
	return TSAN_LOCKED(result);
}

#define rte_eal_remote_launch tsan_launch
#define rte_eal_wait_lcore(lcore) tsan_after_lcore(rte_eal_wait_lcore(lcore))
#define rte_eal_mp_wait_lcore() tsan_after_lcore((rte_eal_mp_wait_lcore(), 0))
