/* SPDX-License-Identifier: BSD-3-Clause */
/**
 * @file
 * LNet on top of a port: pinging other nodes, multi-rail names and routes. Portals (o2_portal.h)
 * and lnet_selftest (o2_selftest.h) build on it.
 *
 * The layer has a part for each of the port's queues, which runs on that queue's thread and starts
 * none of its own. Drive the main queue's part, and that of each queue which receives messages or
 * starts work. An application without traffic of its own calls o2_lnet_serve(). Any other keeps
 * its loop, and hands over what is not its own:
 *
 * @code
 * n = o2_lnet_take_rx(lq, rxs, o2_rx_burst(queue, rxs, BURST));     // n messages are left
 * n = o2_lnet_take_done(lq, txs, o2_tx_done(queue, txs, BURST));    // n completions are left
 * o2_lnet_poll(lq);
 * @endcode
 *
 * Callbacks run inside those calls. They may start new work, but must not drive the layer.
 */
#ifndef O2_LNET_H
#define O2_LNET_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "o2_error.h"
#include "o2_nid.h"
#include "o2_port.h"
#include "o2_rx.h"
#include "o2_tx.h"

#ifdef __cplusplus
extern "C" {
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wshadow" /* g++ dislikes a function named as a struct */
#endif

/** A descriptor whose tag is this or higher belongs to the layer. */
#define O2_LNET_TAG 0xff00

struct o2_lnet;

/** The layer's part on one queue. "Queue's thread" is the thread that drives that queue. */
struct o2_lnet_queue;

/** Zero means the default. Later releases take members from reserved, which must be zero. */
struct o2_lnet_conf {
	/** Pings gateways and holds the selftest session. By default, data queue 0. */
	struct o2_queue *main_queue;
	uint32_t max_entries;     /**< Portal entries per queue: 16384. */
	uint32_t max_messages;    /**< Messages per queue that wait, or whose event does: 32768. */
	uint32_t gateway_ping_ms; /**< Between pings of a gateway: 60000. */
	uint32_t reserved[11];
};

/**
 * Put the layer on a port, with the routes of the port's "routes" option. A port takes one at
 * most. It keeps two of the port's descriptors for each queue, and borrows more. Any thread.
 *
 * @param conf May be NULL.
 * @param[out] lnet The caller ends it with o2_lnet_free().
 * @return 0; -EINVAL for a bad member or route; -ENOBUFS without those descriptors; -ENOMEM.
 */
int o2_lnet_create(struct o2_port *port, const struct o2_lnet_conf *conf, struct o2_lnet **lnet,
                   struct o2_error *error);

/**
 * Free the layer, after o2_port_close(): until then, transfers may use its memory. No callback
 * runs. NULL is allowed. Any thread.
 */
void o2_lnet_free(struct o2_lnet *lnet);

/** The layer's part on a data or client queue of its port. The layer owns it. Any thread. */
struct o2_lnet_queue *o2_lnet_queue(const struct o2_lnet *lnet, const struct o2_queue *queue);

/**
 * Take the messages for the layer's portals out of a burst, and settle them in due course.
 * Queue's thread.
 *
 * @return How many are left for the application, moved to the front in their order.
 */
unsigned int o2_lnet_take_rx(struct o2_lnet_queue *lq, struct o2_rx *rxs, unsigned int count);

/** As o2_lnet_take_rx(), for completions with a tag from O2_LNET_TAG up. Queue's thread. */
unsigned int o2_lnet_take_done(struct o2_lnet_queue *lq, struct o2_tx **txs, unsigned int count);

/**
 * How many messages the layer can hold now; it drops any more, as unmatched. To turn that into
 * back-pressure, ask o2_rx_burst() for no more than this. Queue's thread.
 */
unsigned int o2_lnet_room(const struct o2_lnet_queue *lq);

/**
 * Run timers, take work from other queues, and submit what waits. Cheap when idle. It does not
 * poll the queue. Queue's thread.
 *
 * @return 0 if there was nothing to do.
 */
unsigned int o2_lnet_poll(struct o2_lnet_queue *lq);

/**
 * Collect the queue's messages and completions, dropping those that are not the layer's, then
 * o2_lnet_poll(). It does not poll the queue. Queue's thread.
 *
 * @return 0 if there was nothing to do.
 */
unsigned int o2_lnet_serve(struct o2_lnet_queue *lq);

/**
 * How long the thread may sleep before the next o2_lnet_poll(), for o2_queue_wait() or
 * o2_port_wait(). Work from another queue ends the sleep. Queue's thread.
 *
 * @return Milliseconds, or -1 for no limit.
 */
int o2_lnet_timeout(const struct o2_lnet_queue *lq);

/** Later releases take members from reserved, which is zero. */
struct o2_lnet_stats {
	uint64_t sent; /**< Messages, with the answers to GETs. */
	uint64_t sent_bytes;
	uint64_t received;
	uint64_t received_bytes;
	uint64_t errors;    /**< Sends and transfers that failed. */
	uint64_t dropped;   /**< Messages that nothing matched, or that were malformed. */
	uint64_t overflows; /**< Of those, the ones dropped for lack of room. */
	uint64_t forwarded; /**< Messages matched on another queue than the one they reached. */
	uint64_t reserved[8];
};

/** Read the layer's own counters, summed over its queues. Any thread. */
void o2_lnet_stats(const struct o2_lnet *lnet, struct o2_lnet_stats *stats);

#define O2_PING_SIZE 3960 /**< The largest answer that a ping asks for. */
#define O2_PING_NIDS 246  /**< The interfaces that fit in it. */

#define O2_PING_NOT_ROUTER (1U << 2)
#define O2_PING_MULTI_RAIL (1U << 3)
#define O2_PING_DISCOVERY (1U << 4)

/** What a node says of itself. Later releases take members from reserved, which is zero. */
struct o2_ping_info {
	uint32_t features; /**< O2_PING_*, and bits that this release does not know. */
	uint32_t pid;
	uint32_t sequence; /**< Rises when its configuration changes. */
	uint32_t count;    /**< Interfaces in nis. 0@lo is left out. */
	bool truncated;    /**< It has more than the answer held. */
	bool swapped;      /**< Its byte order is not ours. */
	uint64_t reserved[4];
	struct {
		o2_nid_t nid;
		bool up;
	} nis[O2_PING_NIDS]; /**< The primary NID comes first. */
};

/**
 * Parse the answer to a ping, in either byte order. Any thread.
 *
 * @return 0, or -EPROTO.
 */
int o2_ping_decode(const void *data, size_t length, struct o2_ping_info *info,
                   struct o2_error *error);

/**
 * @param status 0; -EPROTO for a malformed answer; or a descriptor's status.
 * @param info NULL unless @p status is 0. Valid during the call.
 * @param nanoseconds The round trip, with the dial if one was needed.
 */
typedef void o2_ping_fn(void *arg, int status, const struct o2_ping_info *info,
                        uint64_t nanoseconds);

/**
 * Ping a node, through a gateway if it is on another network, and remember a multi-rail node's
 * NIDs. Queue's thread.
 *
 * @param timeout_ms 0 for the port's "timeout".
 * @param done Called once, later, if this returns 0.
 * @return 0; as o2_route_lookup(); -ENOBUFS if 4096 pings are in flight on this queue.
 */
int o2_lnet_ping(struct o2_lnet_queue *lq, o2_nid_t nid, uint32_t timeout_ms, o2_ping_fn *done,
                 void *arg);

/** The primary NID of the node that has @p nid, as far as pings have shown. Any thread. */
o2_nid_t o2_lnet_primary(const struct o2_lnet *lnet, o2_nid_t nid);

#define O2_MAX_ROUTES 256

enum o2_route_state {
	O2_ROUTE_UNCHECKED = 0, /**< Its first ping is under way. It is used meanwhile. */
	O2_ROUTE_UP = 1,
	O2_ROUTE_NO_ANSWER = 2,  /**< The gateway's last ping failed. */
	O2_ROUTE_NOT_ROUTER = 3, /**< The gateway has routing turned off. */
	O2_ROUTE_NET_DOWN = 4,   /**< The gateway has no working interface on that network. */
};

/** Later releases take members from reserved, which must be zero. */
struct o2_route {
	o2_nid_t gateway;  /**< On the port's network. */
	uint32_t net;      /**< The network that it reaches. */
	uint32_t priority; /**< The lowest wins; then the fewest hops. */
	uint8_t hops;      /**< 0 if unknown. */
	uint8_t state;     /**< Out: enum o2_route_state. */
	uint64_t reserved[2];
};

/**
 * Add a route, and start to ping its gateway. Main queue's thread.
 *
 * @return 0; -EINVAL if the gateway is not on our network, or net is; -EEXIST; -ENOSPC.
 */
int o2_route_add(struct o2_lnet *lnet, const struct o2_route *route, struct o2_error *error);

/**
 * Remove a route. Main queue's thread.
 *
 * @return 0, or -ENOENT.
 */
int o2_route_delete(struct o2_lnet *lnet, uint32_t net, o2_nid_t gateway);

/**
 * Read up to @p count routes. Any thread.
 *
 * @return How many there are, which may exceed @p count.
 */
unsigned int o2_route_list(const struct o2_lnet *lnet, struct o2_route *routes, unsigned int count);

/**
 * Find the "via" of a descriptor for @p nid. Destinations are spread over equal routes, and each
 * keeps to one. Any thread.
 *
 * @param[out] via The gateway, or 0 for a node on our network.
 * @return 0; -ENETUNREACH without a route; -EHOSTUNREACH if all its routes are down.
 */
int o2_route_lookup(const struct o2_lnet *lnet, o2_nid_t nid, o2_nid_t *via);

#ifdef __cplusplus
#pragma GCC diagnostic pop
}
#endif

#endif /* O2_LNET_H */
