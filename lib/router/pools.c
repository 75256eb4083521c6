/* SPDX-License-Identifier: BSD-3-Clause */
/* The three pools of buffers: their sizes, and who may take from them. */
#include "pools.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

#include "common/errors.h"

/* One lane may have this part of a pool. */
#define LANE_SHARE 4
/* This part is kept for the directions that have less, so two routers cannot block each other. */
#define DIRECTION_SHARE 8
/* Automatic pools take at most this part of the host's memory. */
#define MEMORY_SHARE 8
/* They are halved at most this often, which leaves four large buffers. */
#define HALVINGS_MAX 8

static const struct {
	const char *name;
	uint32_t usual; /* the kernel's default */
} classes[O2_ROUTER_POOLS] = {{"tiny", 2048}, {"small", 16384}, {"large", 1024}};

const char *
pool_name(enum o2_router_pool pool)
{
	return classes[pool].name;
}

static uint32_t
configured_size(const struct o2_conf *conf, enum o2_router_pool pool)
{
	const uint32_t sizes[] = {conf->tiny_router_buffers, conf->small_router_buffers,
	                          conf->large_router_buffers};

	return sizes[pool];
}

/* A queue's share of a pool. If its size is automatic, that is the usual one, halved so often. */
static uint32_t
queue_share(const struct o2_conf *conf, enum o2_router_pool pool, unsigned int halvings,
            uint32_t queue)
{
	uint32_t size = configured_size(conf, pool) ?: classes[pool].usual >> halvings;

	return RTE_MAX(size / conf->queues + (queue < size % conf->queues), 1U);
}

uint64_t
pools_descriptors(const struct o2_conf *conf)
{
	uint64_t count = 0;

	for (uint32_t queue = 0; queue < conf->queues; queue++)
		for (int pool = 0; pool < O2_ROUTER_POOLS; pool++)
			count += queue_share(conf, pool, 0, queue);
	return count;
}

/* The host's memory, or the limit of the container that the process runs in. */
static uint64_t
memory_size(void)
{
	uint64_t bytes = (uint64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
	FILE *file = fopen("/sys/fs/cgroup/memory.max", "re");
	char text[32] = "";

	if (file == NULL)
		return bytes;

	uint64_t limit = fgets(text, sizeof(text), file) != NULL ? strtoull(text, NULL, 10) : 0;

	fclose(file);
	return limit != 0 ? RTE_MIN(bytes, limit) : bytes;
}

/* Each NI's registration counts against the memlock limit, and connections need the other half. */
static uint64_t
automatic_budget(const struct o2_lnet *lnet)
{
	uint64_t budget = memory_size() / MEMORY_SHARE;
	uint64_t nis = __builtin_popcountll(lnet_active_nis(lnet, 0));
	struct rlimit limit;

	if (geteuid() == 0 || strcmp(o2_port_info(lnet->port)->driver, "shm") == 0 ||
	    getrlimit(RLIMIT_MEMLOCK, &limit) != 0)
		return budget;
	return RTE_MIN(budget, limit.rlim_cur / 2 / nis);
}

static uint64_t
pools_bytes(const struct o2_conf *conf, unsigned int halvings, bool automatic_only)
{
	uint64_t bytes = 0;

	for (int pool = 0; pool < O2_ROUTER_POOLS; pool++)
		if (!automatic_only || configured_size(conf, pool) == 0)
			bytes += (uint64_t)pool_buffer_size(pool) * conf->queues *
			         queue_share(conf, pool, halvings, 0);
	return bytes;
}

static int
create_pool(struct router_queue *rq, enum o2_router_pool class, uint32_t size,
            struct o2_error *error)
{
	struct o2_port *port = rq->lq->lnet->port;
	struct router_pool *pool = &rq->pools[class];
	const size_t stride = pool_buffer_size(class);
	struct o2_error cause;

	for (size_t i = 0; i < RTE_DIM(pool->lines); i++)
		TAILQ_INIT(&pool->lines[i]);
	/* The pool holds nothing but sinks, so a device without windows may expose it whole. */
	if (stride != 0 &&
	    o2_mem_alloc(port, size * stride, O2_MEM_EXPOSE, &pool->mem, &cause) != 0)
		return error_set(error, cause.code, "lower %s_router_buffers: %s", pool_name(class),
		                 cause.text);
	pool->buffers = calloc(size, sizeof(*pool->buffers));
	if (pool->buffers == NULL)
		return error_set(error, -ENOMEM, "out of memory");
	for (; pool->size < size; pool->size++) {
		struct router_buffer *buffer = &pool->buffers[pool->size];

		if (o2_tx_alloc(port, &buffer->tx, 1) != 0)
			return error_set(error, -ENOBUFS,
			                 "each router buffer needs a descriptor: raise ntx");
		if (stride != 0)
			buffer->tx->buf = RTE_PTR_ADD(o2_mem_addr(pool->mem), pool->size * stride);
		buffer->tx->mem = pool->mem;
		buffer->tx->user = buffer;
		buffer->tx->timeout_ms = router_options(rq)->router_timeout_ms;
		buffer->pool = class;
		buffer->next_free = pool->first_free;
		pool->first_free = buffer;
	}
	pool->free = pool->least_free = size;
	return 0;
}

static int
create_all(struct o2_router *router, unsigned int halvings, struct o2_error *error)
{
	const struct o2_conf *conf = router->lnet->options;
	int rc = 0;

	for (uint32_t queue = 0; queue < router->queue_count && rc == 0; queue++)
		for (int pool = 0; pool < O2_ROUTER_POOLS && rc == 0; pool++)
			rc = create_pool(&router->queues[queue], pool,
			                 queue_share(conf, pool, halvings, queue), error);
	if (rc != 0)
		pools_destroy(router);
	return rc;
}

int
pools_create(struct o2_router *router, struct o2_error *error)
{
	const struct o2_conf *conf = router->lnet->options;
	const uint64_t budget = automatic_budget(router->lnet);
	const bool can_shrink = conf->tiny_router_buffers == 0 || pools_bytes(conf, 0, true) != 0;
	unsigned int halvings = 0;
	int rc;

	while (halvings < HALVINGS_MAX && pools_bytes(conf, halvings, true) > budget)
		halvings++;
	/* Pinning more than there is would end in the kernel killing some process. */
	if (pools_bytes(conf, halvings, false) > memory_size())
		return error_set(error, -ENOMEM,
		                 "the router's buffers need %" PRIu64 " MiB, and there are %" PRIu64
		                 ": lower large_router_buffers or small_router_buffers",
		                 pools_bytes(conf, halvings, false) >> 20, memory_size() >> 20);
	do
		rc = create_all(router, halvings, error);
	while (rc != 0 && can_shrink && halvings++ < HALVINGS_MAX);
	return rc;
}

void
pools_destroy(struct o2_router *router)
{
	for (uint32_t queue = 0; queue < router->queue_count; queue++) {
		for (int class = 0; class < O2_ROUTER_POOLS; class ++) {
			struct router_pool *pool = &router->queues[queue].pools[class];

			for (uint32_t i = 0; i < pool->size; i++)
				o2_tx_free(router->lnet->port, &pool->buffers[i].tx, 1);
			o2_mem_free(pool->mem);
			free(pool->buffers);
			*pool = (struct router_pool){0};
		}
	}
}

void
pools_free(struct o2_router *router)
{
	for (uint32_t queue = 0; queue < router->queue_count; queue++)
		for (int class = 0; class < O2_ROUTER_POOLS; class ++)
			free(router->queues[queue].pools[class].buffers);
}

/* A node that has had more networks than it can have NIs lets the latest ones share a direction. */
static uint32_t
direction_of(struct router_queue *rq, uint32_t net)
{
	for (uint32_t i = 0; i < rq->net_count; i++)
		if (rq->nets[i] == net)
			return i;
	if (rq->net_count < LNET_MAX_NIS)
		rq->nets[rq->net_count++] = net;
	return rq->net_count - 1;
}

bool
pool_admits(struct router_queue *rq, const struct lane *lane, enum o2_router_pool class,
            uint32_t net, struct lane_list **line)
{
	struct router_pool *pool = &rq->pools[class];
	const uint32_t direction = direction_of(rq, net), has = lane->buffers[class];
	uint32_t kept = pool->size / DIRECTION_SHARE;

	if (lane->backlog->stalled)
		kept = pool->size / 2;
	else if (pool->used[direction] < kept)
		kept = 0;
	*line = has == 0 ? &pool->lines[direction] : NULL;
	/* A lane never has more than it leaves, so any number of slow ones leave something. */
	return has + kept < pool->free && has < RTE_MAX(pool->size / LANE_SHARE, 1U);
}

struct router_buffer *
pool_take(struct router_queue *rq, struct lane *lane, enum o2_router_pool class, uint32_t net)
{
	struct router_pool *pool = &rq->pools[class];
	struct router_buffer *buffer = pool->first_free;

	pool->first_free = buffer->next_free;
	LNET_COUNT(pool->free, -1);
	if (pool->free < pool->least_free)
		LNET_COUNT(pool->least_free, -1);
	buffer->lane = lane;
	buffer->direction = direction_of(rq, net);
	pool->used[buffer->direction]++;
	lane->buffers[class]++;
	lane->backlog->references++;
	return buffer;
}

void
pool_return(struct router_queue *rq, struct router_buffer *buffer)
{
	struct router_pool *pool = &rq->pools[buffer->pool];
	struct lane *lane = buffer->lane;

	pool->used[buffer->direction]--;
	lane->buffers[buffer->pool]--;
	lane->backlog->references--;
	buffer->next_free = pool->first_free;
	pool->first_free = buffer;
	LNET_COUNT(pool->free, 1);
	/* Those that have no buffer come first, and the other directions before this one. */
	for (uint32_t i = 1; i <= rq->net_count; i++) {
		struct lane *first =
			TAILQ_FIRST(&pool->lines[(buffer->direction + i) % rq->net_count]);

		if (first != NULL)
			lane_wake(rq, first);
	}
	lane_wake(rq, lane);
}
