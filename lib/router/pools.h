/* SPDX-License-Identifier: BSD-3-Clause */
/* The three pools of buffers: their sizes, and who may take from them. */
#ifndef O2_ROUTER_POOLS_H
#define O2_ROUTER_POOLS_H

#include "state.h"

#define SMALL_BUFFER_SIZE 4096U

static inline enum o2_router_pool
pool_for(uint32_t payload)
{
	if (payload == 0)
		return O2_POOL_TINY;
	return payload <= SMALL_BUFFER_SIZE ? O2_POOL_SMALL : O2_POOL_LARGE;
}

static inline uint32_t
pool_buffer_size(enum o2_router_pool pool)
{
	if (pool == O2_POOL_TINY)
		return 0;
	return pool == O2_POOL_SMALL ? SMALL_BUFFER_SIZE : O2_MTU;
}

const char *pool_name(enum o2_router_pool pool);

/* The most descriptors that pools_create() can take with these options. */
uint64_t pools_descriptors(const struct o2_conf *conf);

/* Give every queue its pools. After a failure, nothing is left. */
int pools_create(struct o2_router *router, struct o2_error *error);

/* Give the buffers and descriptors back to the node's ports, which have not been closed. */
void pools_destroy(struct o2_router *router);

/* Free what closing the ports does not. */
void pools_free(struct o2_router *router);

/*
 * Whether the lane may take a buffer for a message that leaves on net. If it may not, and has none
 * whose return would wake it, *line is set to the list on which it should wait; else to NULL.
 */
bool pool_admits(struct router_queue *rq, const struct lane *lane, enum o2_router_pool pool,
                 uint32_t net, struct lane_list **line);

/* Take a buffer that pool_admits() has allowed. */
struct router_buffer *pool_take(struct router_queue *rq, struct lane *lane,
                                enum o2_router_pool class, uint32_t net);

/* Return a buffer, and wake the lanes that may want it. */
void pool_return(struct router_queue *rq, struct router_buffer *buffer);

#endif /* O2_ROUTER_POOLS_H */
