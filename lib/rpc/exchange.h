/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A queue's memory for messages, and its way to hand work to other queues.
 *
 * A job is a function to run on another queue's thread. Jobs travel in lists that are linked
 * through the jobs themselves, so unlike with a ring, handing one over cannot fail.
 *
 * A block is memory that a queue keeps for reuse, so that steady traffic calls no allocator. A
 * block may pass from thread to thread. When it is freed, it returns to the queue that it came
 * from.
 */
#ifndef O2_RPC_EXCHANGE_H
#define O2_RPC_EXCHANGE_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/queue.h>

#include <rte_common.h>

#include "o2_lnet.h"

#define BLOCK_CLASSES 14 /* 128 bytes to 1 MiB, in powers of two */

struct rpc_exchange;
struct rpc_block;

struct rpc_job {
	struct rpc_job *next;
	void (*run)(struct rpc_exchange *here, struct rpc_job *job);
};

/* Jobs for one other queue, newest first. */
struct rpc_outbox {
	struct rpc_exchange *to;
	struct rpc_job *newest, *oldest;
};

struct rpc_exchange {
	struct o2_lnet_queue *lq;
	uint32_t index;
	uint32_t queue_count;
	bool has_outgoing;
	struct rpc_outbox *outboxes; /* by the index of their queue */
	struct rpc_job *cached[BLOCK_CLASSES];
	size_t cached_bytes;
	LIST_HEAD(, rpc_block) blocks; /* all that came from this queue, so that none leaks */

	/* Other threads write these two. */
	_Atomic(struct rpc_job *) inbox __rte_cache_aligned; /* newest first */
	_Atomic(struct rpc_block *) unlisted; /* blocks that other threads made for this queue */
};

/* False without memory. exchange_fini() is needed either way, and frees every block. */
bool exchange_init(struct rpc_exchange *exchange, struct o2_lnet_queue *lq, uint32_t index,
                   uint32_t queue_count);
void exchange_fini(struct rpc_exchange *exchange);

/*
 * Have a queue run a job. here is the caller's queue, which passes its jobs on in batches at the
 * end of its step. It is NULL on a thread that drives no queue.
 */
void job_post(struct rpc_exchange *here, struct rpc_exchange *to, struct rpc_job *job,
              void (*run)(struct rpc_exchange *here, struct rpc_job *job));
/* Run the jobs that have arrived, oldest first. Returns how many there were. */
unsigned int jobs_run(struct rpc_exchange *here);
void jobs_flush(struct rpc_exchange *here);

static inline bool
jobs_have_arrived(const struct rpc_exchange *here)
{
	return atomic_load_explicit(&here->inbox, memory_order_relaxed) != NULL;
}

/* Up to 1 MiB, aligned to 16 bytes. NULL without memory. Queue's thread. */
void *block_alloc(struct rpc_exchange *here, size_t size);
/* As block_alloc(), on a thread that drives no queue. */
void *block_alloc_for(struct rpc_exchange *owner, size_t size);
/* Add a holder, who must free the block too. All holders at one time are on one thread. */
void *block_hold(void *data);
bool block_is_shared(const void *data);
/* NULL is allowed. Queue's thread. */
void block_free(struct rpc_exchange *here, void *data);

#endif /* O2_RPC_EXCHANGE_H */
