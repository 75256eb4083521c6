/* SPDX-License-Identifier: BSD-3-Clause */
/**
 * @file
 * An LNet router: a node (o2_lnet.h) that forwards messages between its networks.
 *
 * The router is a service of the node, so it runs inside the calls that drive the node's queues and
 * starts no thread. It forwards PUTs, ACKs, GETs and REPLYs with their LNet headers unchanged:
 * straight to a destination on one of its networks, and otherwise to a gateway of the node's
 * routes.
 *
 * @verbatim
 *                                      an inline message, and the next hop has a credit
 *   previous hop --> receive buffer -------------------------------------------------> next hop
 *                         |                                                               ^
 *                         +--> waits, keeping its --> a tiny, small or large buffer ------+
 *                              sender's credit        (bulk data moves by RDMA alone)
 * @endverbatim
 *
 * A destination that is slow holds back its senders, and loses nothing. One that has taken nothing
 * for "router_stall_ms" is **stalled**: its messages no longer wait for a buffer but are dropped,
 * so that they cannot hold up other destinations. LNet never reports a loss to the sender.
 *
 * @code
 * o2_router_open(conf, NULL, &router, &error);
 * o2_lnet_loop(o2_lnet_queue_at(o2_router_lnet(router), i), NULL);   // on a thread for each queue
 *
 * o2_router_drain(router);                                           // on any thread, to leave
 * while (o2_router_state(router) != O2_ROUTER_OFF) ...
 * o2_lnet_stop(o2_router_lnet(router));                              // the loops return
 * o2_lnet_close(o2_router_lnet(router));                             // this frees the router too
 * @endcode
 *
 * Any thread may make the calls here. An error argument may be NULL.
 */
#ifndef O2_ROUTER_H
#define O2_ROUTER_H

#include <stdint.h>

#include "o2_conf.h"
#include "o2_error.h"
#include "o2_lnet.h"

#ifdef __cplusplus
extern "C" {
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wshadow" /* g++ dislikes a function named as a struct */
#endif

struct o2_router;

/**
 * Open a node, as o2_lnet_open() does, and make it a router. The node gets a descriptor for each
 * of the router's buffers, in addition to the "ntx" of @p conf.
 *
 * @param conf The options of the node and of the router. Its NIDs lie on two or more networks.
 * @param lnet_conf May be NULL.
 * @param[out] router It ends with its node, in o2_lnet_close().
 * @param[out] error Says what failed.
 * @return 0, or as o2_lnet_open() and o2_router_create().
 */
int o2_router_open(const struct o2_conf *conf, const struct o2_lnet_conf *lnet_conf,
                   struct o2_router **router, struct o2_error *error);

/**
 * Make a node a router, by the node's options. It forwards from now on, and tells its peers so.
 *
 * @param lnet The node. Each of the router's buffers takes one of its descriptors for good.
 * @param[out] router It ends with the node.
 * @param[out] error Says what failed.
 * @return 0, or
 *   - -EINVAL: the node's NIs lie on one network.
 *   - -EEXIST: the node is a router already. -ENOSPC: it has too many services.
 *   - -ENOMEM, -ENOBUFS: the pools that the options ask for exceed the memory, or "ntx". A pool
 *     whose size is automatic shrinks to fit.
 */
int o2_router_create(struct o2_lnet *lnet, struct o2_router **router, struct o2_error *error);

/** The router's node. */
struct o2_lnet *o2_router_lnet(const struct o2_router *router);

enum o2_router_state {
	O2_ROUTER_FORWARDING = 1,
	O2_ROUTER_DRAINING = 2, /**< It tells its peers that it is no router, and still forwards. */
	O2_ROUTER_OFF = 3,      /**< It drops every message for another node. */
};

/** "forwarding", "draining" or "off". The string is static. */
const char *o2_router_state_name(enum o2_router_state state);

/** The router's present state. */
enum o2_router_state o2_router_state(const struct o2_router *router);

/**
 * Begin to turn forwarding off without loss. The router announces the change first, and forwards
 * until its peers have moved to other routers: until it holds no message and none has come for a
 * second, or at most for "router_drain_timeout". The main queue then makes the state O2_ROUTER_OFF.
 * The call does nothing unless the state is O2_ROUTER_FORWARDING.
 */
void o2_router_drain(struct o2_router *router);

/** Forward again, with the same pools, after o2_router_drain(); and then announce it. */
void o2_router_resume(struct o2_router *router);

/** Why a message was dropped. Later releases may add reasons. */
enum o2_drop_reason {
	O2_DROP_OFF,      /**< Forwarding was off, or the port that it came on was stopping. */
	O2_DROP_NO_ROUTE, /**< No route leads to its network, or all are down. */
	O2_DROP_BAD_DESTINATION, /**< It was for the network that it came on, or for the router. */
	O2_DROP_HARMFUL,         /**< It could have crashed a kernel node. */
	O2_DROP_LOOP,            /**< The routes to its network lead back to this router. */
	O2_DROP_STALLED,         /**< Its destination was stalled, and had its share of buffers. */
	O2_DROP_TIMEOUT,         /**< It waited for a buffer for "router_timeout_ms". */
	O2_DROP_OVERFLOW,        /**< Too many messages or destinations were waiting already. */
	O2_DROP_RECEIVE_FAILED,  /**< Its bulk data did not arrive. */
	O2_DROP_SEND_FAILED,     /**< The send to the next hop failed. It may still have arrived. */
};

#define O2_DROP_REASONS_MAX 16 /**< Every reason is below this. */

/** The reason's name, such as "no_route", or NULL past the last. The string is static. */
const char *o2_drop_reason_name(enum o2_drop_reason reason);

/** Sums over the queues. Later releases take members from reserved, which is zero. */
struct o2_router_stats {
	uint64_t forwarded;       /**< Messages passed to their next hop. */
	uint64_t forwarded_bytes; /**< Their payloads. */
	uint64_t buffered;        /**< Messages that took a buffer. The others needed none. */
	uint64_t resent;          /**< Sends that were never posted, and tried another path. */
	uint64_t dropped;         /**< For any reason. */
	uint64_t dropped_bytes;
	uint64_t drops[O2_DROP_REASONS_MAX]; /**< By enum o2_drop_reason. */
	uint64_t waiting;                    /**< Now: messages that wait in receive buffers. */
	uint64_t stalled;                    /**< Now: stalled destinations, once for each queue. */
	uint64_t reserved[8];
};

/** Read the router's counters. */
void o2_router_stats(const struct o2_router *router, struct o2_router_stats *stats);

/** A message takes a buffer of the smallest class that holds its payload. */
enum o2_router_pool {
	O2_POOL_TINY,  /**< No payload. */
	O2_POOL_SMALL, /**< Up to 4 KiB. */
	O2_POOL_LARGE, /**< Up to O2_MTU. */
	O2_ROUTER_POOLS,
};

/** Later releases take members from reserved, which is zero. */
struct o2_router_pool_info {
	const char *name;     /**< "tiny", "small" or "large". The string is static. */
	uint32_t buffer_size; /**< In bytes. */
	uint32_t buffers;
	uint32_t free;       /**< Now. */
	uint32_t least_free; /**< So far. For all queues, the sum of each one's least. */
	uint64_t reserved[4];
};

#define O2_ROUTER_ALL_QUEUES UINT32_MAX

/**
 * Read a pool. Each data queue has an equal share of it, for the messages that arrive there.
 *
 * @param router The router.
 * @param queue A data queue's index, or O2_ROUTER_ALL_QUEUES.
 * @param pool Which pool.
 * @param[out] info Its size and use.
 * @return 0, or -ENOENT if there is no such queue or pool.
 */
int o2_router_pool_get(const struct o2_router *router, uint32_t queue, enum o2_router_pool pool,
                       struct o2_router_pool_info *info);

/** What went from one network to another. Later releases take members from reserved. */
struct o2_router_flow {
	uint32_t from_net; /**< Where the messages arrived, as o2_nid_net() gives it. */
	uint32_t to_net;   /**< Where they left. */
	uint64_t messages;
	uint64_t bytes;
	uint64_t reserved[2];
};

/**
 * Read up to @p count flows: one for each ordered pair of the router's different networks, and one
 * for each network that messages have both arrived and left on.
 *
 * @return How many there are, which may exceed @p count.
 */
unsigned int o2_router_flows(const struct o2_router *router, struct o2_router_flow *flows,
                             unsigned int count);

#ifdef __cplusplus
#pragma GCC diagnostic pop
}
#endif

#endif /* O2_ROUTER_H */
