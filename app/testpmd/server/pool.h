/* SPDX-License-Identifier: BSD-3-Clause */
/* Registered buffers of one size, each with a descriptor, and the messages that wait for one. */
#ifndef TESTPMD_POOL_H
#define TESTPMD_POOL_H

#include <o2_buf.h>
#include <o2pmd.h>

#include "runtime/task.h"

struct buffer {
	struct task task; /* Its queue is the one that received the message being served. */
	struct o2_buf *buf;
	struct pool *pool;
	uint64_t match_bits;     /* Of the message being served. */
	struct working_set *set; /* If set, the descriptor points into this and not into buf. */
};

/* Settle a message with the help of a buffer, which goes back through o2_buf_put() in the end. */
typedef void pool_serve_fn(struct buffer *buffer, const struct o2_rx *rx);

struct pool {
	void *owner; /* For serve(). */
	pool_serve_fn *serve;
	struct o2_buf_pool *bufs; /* NULL until the pool is filled. */
	struct buffer *buffers;
	LIST_HEAD(, waiting_message) waiting; /* Their senders' credits bound this list. */
};

/* Give the pool its buffers: fewer than count, if memory or descriptors are short. */
int pool_fill(struct pool *pool, struct o2_port *port, uint32_t size, uint32_t count,
              struct o2_error *error);

/* Call this after the port has closed, which frees the buffers and the descriptors. */
void pool_fini(struct pool *pool);

/* Serve the message now, or in its turn when a buffer comes back. */
void pool_serve(struct pool *pool, struct o2_queue *queue, const struct o2_rx *rx);

#endif /* TESTPMD_POOL_H */
