/* SPDX-License-Identifier: BSD-3-Clause */
/**
 * @file
 * A pool of registered buffers of one size, with a line of those who wait for one.
 *
 * A server takes a buffer for each transfer, and so bounds its memory. When the pool is empty, it
 * joins the line with o2_buf_wait(), and o2_buf_put() hands each returned buffer to the first in
 * line. A pool has no lock: one thread at a time uses it, so make one for each queue.
 */
#ifndef O2_BUF_H
#define O2_BUF_H

#include <stddef.h>
#include <stdint.h>

#include "o2_error.h"
#include "o2_mem.h"
#include "o2_port.h"

#ifdef __cplusplus
extern "C" {
#endif

struct o2_buf_pool;

/** A buffer. The pool owns this struct, and may add members at the end. */
struct o2_buf {
	void *addr;         /**< Aligned to 64 bytes, and to a page if size is a multiple of one. */
	struct o2_mem *mem; /**< The region that holds it, for a descriptor or a call. */
	size_t size;
	void *user; /**< The application's. It keeps its value in the pool, and starts as NULL. */
};

/** Takes the buffer that a waiter was waiting for. It may use the pool. */
typedef void o2_buf_fn(void *arg, struct o2_buf *buf);

/** A place in a pool's line. The application provides the memory, which needs no initial value. */
struct o2_buf_waiter {
	void *internal[4]; /**< The library's. */
};

/**
 * Allocate and register a pool's buffers. Any thread.
 *
 * @param port The port that the buffers are used with. For a node, pass o2_lnet_port().
 * @param size The bytes in each buffer.
 * @param count How many buffers.
 * @param flags As for o2_mem_alloc().
 * @param[out] pool The caller ends it with o2_buf_pool_free(), or leaves it to o2_port_close().
 * @param[out] error Says what failed. May be NULL.
 * @return 0; -EINVAL if size or count is 0, or their product overflows; or as o2_mem_alloc().
 */
int o2_buf_pool_create(struct o2_port *port, size_t size, uint32_t count, uint32_t flags,
                       struct o2_buf_pool **pool, struct o2_error *error);

/**
 * Free a pool and its buffers, on which no transfer may be under way. Waiters are forgotten. Not
 * after o2_port_close(), which has freed it. NULL is allowed.
 */
void o2_buf_pool_free(struct o2_buf_pool *pool);

/** Take the buffer that was returned last, as it is likely to be cached. NULL if none is free. */
struct o2_buf *o2_buf_get(struct o2_buf_pool *pool);

/**
 * Take a buffer, waiting in line if none is free.
 *
 * @param pool The pool.
 * @param waiter The library's until @p granted is called, or until o2_buf_cancel().
 * @param granted Called once: before this returns, or from a later o2_buf_put().
 * @param arg Passed to @p granted.
 */
void o2_buf_wait(struct o2_buf_pool *pool, struct o2_buf_waiter *waiter, o2_buf_fn *granted,
                 void *arg);

/**
 * Take out of the line a waiter that was given to o2_buf_wait() on this pool.
 *
 * @return 0, or -ENOENT if it has had its buffer or has left already.
 */
int o2_buf_cancel(struct o2_buf_pool *pool, struct o2_buf_waiter *waiter);

/**
 * Return a buffer to its pool, where the first waiter gets it.
 *
 * @return 0, or -EALREADY, with nothing changed, if the buffer is in the pool already.
 */
int o2_buf_put(struct o2_buf *buf);

/** How many of the pool's buffers are free. */
uint32_t o2_buf_pool_available(const struct o2_buf_pool *pool);

#ifdef __cplusplus
}
#endif

#endif /* O2_BUF_H */
