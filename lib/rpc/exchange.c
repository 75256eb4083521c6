/* SPDX-License-Identifier: BSD-3-Clause */
/* Jobs that cross between queues, and the cache of blocks. */
#include "exchange.h"

#include <stdlib.h>

#include <rte_branch_prediction.h>

#define SMALLEST_BLOCK_BITS 7
#define CACHE_BYTES (16U << 20) /* a queue gives free blocks beyond this back to the system */
/* Blocks up to this long have as much room again, so that a few long ones cannot keep them out. */
#define SHORT_BLOCK 4096U

struct rpc_block {
	struct rpc_job job; /* links it in the cache, or takes it back to its owner */
	LIST_ENTRY(rpc_block) entry;
	struct rpc_exchange *owner;
	uint32_t class;
	uint32_t holders;
	_Alignas(16) uint8_t data[];
};

bool
exchange_init(struct rpc_exchange *exchange, struct o2_lnet_queue *lq, uint32_t index,
              uint32_t queue_count)
{
	exchange->lq = lq;
	exchange->index = index;
	exchange->queue_count = queue_count;
	exchange->outboxes = calloc(queue_count, sizeof(*exchange->outboxes));
	return exchange->outboxes != NULL;
}

static void
list_new_blocks(struct rpc_exchange *here)
{
	struct rpc_block *block = atomic_exchange(&here->unlisted, NULL), *next;

	for (; block != NULL; block = next) {
		next = LIST_NEXT(block, entry);
		LIST_INSERT_HEAD(&here->blocks, block, entry);
	}
}

void
exchange_fini(struct rpc_exchange *exchange)
{
	struct rpc_block *next;

	list_new_blocks(exchange);
	for (struct rpc_block *block = LIST_FIRST(&exchange->blocks); block != NULL; block = next) {
		next = LIST_NEXT(block, entry);
		free(block);
	}
	free(exchange->outboxes);
}

static void
deliver_jobs(struct rpc_exchange *to, struct rpc_job *newest, struct rpc_job *oldest)
{
	struct rpc_job *earlier = atomic_load_explicit(&to->inbox, memory_order_relaxed);

	do
		oldest->next = earlier;
	while (!atomic_compare_exchange_weak(&to->inbox, &earlier, newest));
	/* Whoever added the earlier jobs has woken the queue, which has not taken them yet. */
	if (earlier == NULL)
		o2_lnet_wake(to->lq);
}

void
job_post(struct rpc_exchange *here, struct rpc_exchange *to, struct rpc_job *job,
         void (*run)(struct rpc_exchange *here, struct rpc_job *job))
{
	job->run = run;
	if (here == NULL) {
		deliver_jobs(to, job, job);
		return;
	}

	struct rpc_outbox *outbox = &here->outboxes[to->index];

	if (outbox->newest == NULL)
		*outbox = (struct rpc_outbox){.to = to, .oldest = job};
	job->next = outbox->newest;
	outbox->newest = job;
	here->has_outgoing = true;
}

void
jobs_flush(struct rpc_exchange *here)
{
	for (uint32_t i = 0; i < here->queue_count; i++) {
		struct rpc_outbox *outbox = &here->outboxes[i];

		if (outbox->newest != NULL)
			deliver_jobs(outbox->to, outbox->newest, outbox->oldest);
		outbox->newest = NULL;
	}
	here->has_outgoing = false;
}

unsigned int
jobs_run(struct rpc_exchange *here)
{
	struct rpc_job *job = atomic_exchange(&here->inbox, NULL), *oldest = NULL, *next;
	unsigned int count = 0;

	for (; job != NULL; job = next, count++) {
		next = job->next;
		job->next = oldest;
		oldest = job;
	}
	for (job = oldest; job != NULL; job = next) {
		next = job->next;
		job->run(here, job);
	}
	return count;
}

static uint32_t
class_of(size_t size)
{
	size_t last = RTE_MAX(size, (size_t)1 << SMALLEST_BLOCK_BITS) - 1;

	return 64 - __builtin_clzll(last) - SMALLEST_BLOCK_BITS;
}

static size_t
class_size(uint32_t class)
{
	return (size_t)1 << (class + SMALLEST_BLOCK_BITS);
}

static struct rpc_block *
block_of(const void *data)
{
	return RTE_PTR_SUB(data, offsetof(struct rpc_block, data));
}

static struct rpc_block *
new_block(struct rpc_exchange *owner, uint32_t class)
{
	struct rpc_block *block = malloc(sizeof(*block) + class_size(class));

	if (block != NULL)
		*block = (struct rpc_block){.owner = owner, .class = class, .holders = 1};
	return block;
}

void *
block_alloc(struct rpc_exchange *here, size_t size)
{
	uint32_t class = class_of(size);
	struct rpc_block *block = (struct rpc_block *)here->cached[class];

	if (likely(block != NULL)) {
		here->cached[class] = block->job.next;
		here->cached_bytes -= class_size(class);
		block->holders = 1;
		return block->data;
	}
	block = new_block(here, class);
	if (block == NULL)
		return NULL;
	LIST_INSERT_HEAD(&here->blocks, block, entry);
	return block->data;
}

void *
block_alloc_for(struct rpc_exchange *owner, size_t size)
{
	struct rpc_block *block = new_block(owner, class_of(size));

	if (block == NULL)
		return NULL;
	while (!atomic_compare_exchange_weak(&owner->unlisted, &LIST_NEXT(block, entry), block))
		continue;
	return block->data;
}

void *
block_hold(void *data)
{
	block_of(data)->holders++;
	return data;
}

bool
block_is_shared(const void *data)
{
	return block_of(data)->holders > 1;
}

static void
take_back(struct rpc_exchange *here, struct rpc_job *job)
{
	struct rpc_block *block = container_of(job, struct rpc_block, job);

	if (likely(here->cached_bytes < CACHE_BYTES) ||
	    (class_size(block->class) <= SHORT_BLOCK && here->cached_bytes < 2 * CACHE_BYTES)) {
		job->next = here->cached[block->class];
		here->cached[block->class] = job;
		here->cached_bytes += class_size(block->class);
		return;
	}
	list_new_blocks(here);
	LIST_REMOVE(block, entry);
	free(block);
}

void
block_free(struct rpc_exchange *here, void *data)
{
	if (data == NULL || --block_of(data)->holders != 0)
		return;

	struct rpc_block *block = block_of(data);

	if (likely(block->owner == here))
		take_back(here, &block->job);
	else
		job_post(here, block->owner, &block->job, take_back);
}
