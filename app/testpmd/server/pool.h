/* SPDX-License-Identifier: BSD-3-Clause */
/* The server's registered buffers of one size, and the messages that wait for one. */
#ifndef TESTPMD_POOL_H
#define TESTPMD_POOL_H

#include <stdint.h>

#include <rte_common.h>

#include <o2pmd.h>

#include "runtime/task.h"

struct pool;

struct buffer {
	struct task task;
	struct pool *pool;
	uint64_t match_bits; /* Of the message that it serves. */
};

/* Settle a message with the help of a buffer, which pool_put() returns in due course. */
typedef void pool_serve_fn(struct buffer *buffer, const struct o2_rx *rx);

struct pool {
	void *owner; /* For serve(). */
	pool_serve_fn *serve;
	struct buffer *buffers; /* NULL until the pool is filled. */
	STAILQ_HEAD(, task) free;
	struct o2_rx *waiting; /* A ring. Their senders' credits bound it. */
	uint32_t first, count, room;
	bool draining;
};

/* Give the pool its buffers: fewer than count, if memory or descriptors are short. */
int pool_fill(struct pool *pool, struct o2_port *port, uint32_t size, uint32_t count,
              struct o2_error *error);

/* After o2_port_close(), which frees the buffers and the descriptors. */
void pool_fini(struct pool *pool);

/* A buffer, or NULL. Messages wait only while there is none, so this overtakes no other. */
static inline struct buffer *
pool_take(struct pool *pool)
{
	struct task *task = STAILQ_FIRST(&pool->free);

	if (task == NULL)
		return NULL;
	STAILQ_REMOVE_HEAD(&pool->free, entry);
	return container_of(task, struct buffer, task);
}

/* Serve the message now, or in its turn when a buffer comes back. */
void pool_serve(struct pool *pool, const struct o2_rx *rx);

void pool_put(struct buffer *buffer);

#endif /* TESTPMD_POOL_H */
