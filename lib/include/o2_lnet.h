/* SPDX-License-Identifier: BSD-3-Clause */
/**
 * @file
 * An LNet node: one or more ports, with pings, routes and the services that build on them.
 *
 * A port is one NI: one interface with one NID. A node (struct o2_lnet) joins ports into what other
 * LNet nodes see as one host. It finds the gateway for a destination on another network, and
 * chooses among its NIs and the destination's (o2_rail.h). Portals (o2_portal.h), calls and
 * lnet_selftest (o2_selftest.h) are services of the node: each takes the messages of some portals.
 *
 * @verbatim
 *                      application:  o2_lnet_tx_burst()     receive()   complete()
 *                                            |                  ^           ^
 *   queue i of the node (o2_lnet_queue):  route, choose      services, timers, resends
 *                                          |        |           ^           ^
 *   queue i of every port (o2_queue):    port 0   port 1 ... ---+-----------+
 * @endverbatim
 *
 * Queue i of the node drives queue i of every port. One thread at a time drives it; below, that is
 * the "queue's thread". The node starts no thread. One queue is the main queue: it also checks
 * gateways, discovers peers and, unless told otherwise, runs the ports' control steps. Drive the
 * main queue, and every queue that receives messages or starts work.
 *
 * @code
 * struct o2_lnet_app app = {.receive = on_messages, .complete = on_completions, .work = send_more};
 *
 * o2_lnet_open(conf, NULL, &lnet, &error);
 * o2_lnet_loop(o2_lnet_queue_at(lnet, 0), &app);   // until o2_lnet_stop(), or send_more() < 0
 * o2_lnet_close(lnet);
 * @endcode
 *
 * An application with a loop of its own calls o2_lnet_step() in it, and o2_lnet_wait() when idle.
 * One that polls a single port by itself can put a node on that port with o2_lnet_create(), and
 * hand over what is not its own:
 *
 * @code
 * n = o2_lnet_take_rx(lq, rxs, o2_rx_burst(queue, rxs, BURST));     // n messages are left
 * n = o2_lnet_take_done(lq, txs, o2_tx_done(queue, txs, BURST));    // n completions are left
 * o2_lnet_poll(lq);
 * @endcode
 *
 * Either way, overload is back-pressure on the senders, and loses nothing. Callbacks run inside the
 * calls that drive a queue. They may start new work, but must not drive the queue.
 */
#ifndef O2_LNET_H
#define O2_LNET_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "o2_conf.h"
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

/** A descriptor whose tag is this or higher belongs to the node or to one of its services. */
#define O2_LNET_TAG 0xff00

struct o2_lnet;

/** One queue of a node: the queues with that index on all its ports, with timers and services. */
struct o2_lnet_queue;

/** The application runs the ports' control steps on a thread of its own, not on the main queue. */
#define O2_LNET_CONTROL_THREAD (1U << 0)

/** Zero means the default. Later releases take members from reserved, which must be zero. */
struct o2_lnet_conf {
	/** For o2_lnet_create(): the port's queue that is the main queue. NULL for main_index. */
	struct o2_queue *main_queue;
	uint32_t max_entries;  /**< Portal entries per queue: 16384. */
	uint32_t max_messages; /**< Messages per queue that wait, or whose event does: 32768. */
	/** Between pings of a gateway. By default, the option "alive_router_check_interval". */
	uint32_t gateway_ping_ms;
	uint32_t flags;      /**< O2_LNET_*. */
	uint32_t main_index; /**< The index of the main queue, unless main_queue is set. */
	uint32_t reserved[9];
};

/**
 * Open a port for each NID of @p conf, and make a node of them. The first NID is the node's
 * primary NID. The ports share one pool of descriptors and all memory regions: allocate both from
 * o2_lnet_port(). The node keeps two descriptors for each queue, and borrows more. Any thread.
 *
 * @param conf The options of the ports and of the node. The node keeps a copy.
 * @param lnet_conf May be NULL.
 * @param[out] lnet The caller ends it with o2_lnet_close().
 * @param[out] error Says what failed. May be NULL.
 * @return 0, or as o2_port_open() and o2_lnet_create().
 */
int o2_lnet_open(const struct o2_conf *conf, const struct o2_lnet_conf *lnet_conf,
                 struct o2_lnet **lnet, struct o2_error *error);

/** Begin an orderly shutdown of every port, as o2_port_stop(). Any thread, and signal handlers. */
void o2_lnet_stop(struct o2_lnet *lnet);

/** Whether every port has stopped. Any thread. */
bool o2_lnet_stopped(const struct o2_lnet *lnet);

/**
 * Close every port, as o2_port_close(), and free the node. No callback runs. Any thread, once no
 * other uses the node. NULL is allowed.
 */
void o2_lnet_close(struct o2_lnet *lnet);

/**
 * Make a node of a port that is open already, with the routes of the port's "routes" option. Any
 * thread, while no other drives the port.
 *
 * @param port Becomes the node's first NI.
 * @param conf May be NULL.
 * @param[out] lnet The caller ends it with o2_lnet_close(), or with o2_port_close() and then
 *   o2_lnet_free().
 * @param[out] error Says what failed. May be NULL.
 * @return 0, or
 *   - -EEXIST: the port belongs to a node already.
 *   - -EINVAL: a bad member of @p conf, or a bad route, peer or preference in the port's options.
 *   - -ENOBUFS: the port has no two free descriptors for each queue.
 *   - -ENOMEM.
 */
int o2_lnet_create(struct o2_port *port, const struct o2_lnet_conf *conf, struct o2_lnet **lnet,
                   struct o2_error *error);

/**
 * Free a node from o2_lnet_create(), after o2_port_close(): until then, transfers may use its
 * memory. No callback runs. NULL is allowed. Any thread.
 */
void o2_lnet_free(struct o2_lnet *lnet);

/** The node's first port, for o2_tx_alloc() and o2_mem_alloc(). It lasts as long as the node. */
struct o2_port *o2_lnet_port(const struct o2_lnet *lnet);

/** The node's queue that drives @p queue, which belongs to one of its ports. Any thread. */
struct o2_lnet_queue *o2_lnet_queue(const struct o2_lnet *lnet, const struct o2_queue *queue);

/** The node's queue at @p index, as o2_queue_index() counts, or NULL past the last. Any thread. */
struct o2_lnet_queue *o2_lnet_queue_at(const struct o2_lnet *lnet, unsigned int index);

/**
 * The application's part in driving a queue. Any function may be NULL. Later releases take members
 * from reserved, which must be zero.
 */
struct o2_lnet_app {
	/**
	 * Takes the messages of portals that no service has opened. The application settles each on
	 * @p queue (see o2_rx.h), now or later. An answer that it submits on @p queue, with the
	 * message's nid and via, leaves by the way that the message came. NULL drops the messages.
	 */
	void (*receive)(void *arg, struct o2_queue *queue, struct o2_rx *rxs, unsigned int count);
	/** Takes completed descriptors whose tag is below O2_LNET_TAG. NULL frees them. */
	void (*complete)(void *arg, struct o2_tx **txs, unsigned int count);
	/**
	 * Called by o2_lnet_loop() after each step, and at least every 10 ms. It returns above 0 if
	 * it did something, 0 if it was idle, and below 0 to end the loop.
	 */
	int (*work)(void *arg, struct o2_lnet_queue *lq);
	void *arg;
	uint64_t reserved[4];
};

/** The most messages or completions that one call of receive or complete gets. */
#define O2_LNET_BURST 128

/**
 * Drive a queue of the node once. This polls its queue on every port, gives completions and
 * messages to their services or to @p app, runs timers and resends, and on the main queue runs the
 * control steps that are due. It never sleeps. Queue's thread.
 *
 * @param app NULL for an application that has no traffic of its own.
 * @return 0 if there was nothing to do.
 */
unsigned int o2_lnet_step(struct o2_lnet_queue *lq, const struct o2_lnet_app *app);

/**
 * Sleep until o2_lnet_step() has work, or a signal arrives. o2_lnet_wake() ends the sleep. Queue's
 * thread.
 *
 * @param timeout_ms The longest sleep, or -1 for no limit.
 */
void o2_lnet_wait(struct o2_lnet_queue *lq, int timeout_ms);

/** End the queue's present or next sleep. Any thread, and signal handlers. */
void o2_lnet_wake(struct o2_lnet_queue *lq);

/**
 * Call o2_lnet_step() and the application's work function in turn, until the node has stopped. An
 * idle loop spins, then yields, then sleeps, unless the option "spin" is on. Queue's thread.
 *
 * @param app May be NULL.
 * @return 0, or the negative value with which the work function ended the loop.
 */
int o2_lnet_loop(struct o2_lnet_queue *lq, const struct o2_lnet_app *app);

/**
 * With O2_LNET_CONTROL_THREAD: run the control step of every port, sleeping between events, until
 * the node has stopped. Control thread.
 *
 * @param lnet A struct o2_lnet. The type suits rte_eal_remote_launch().
 * @return 0.
 */
int o2_lnet_control_loop(void *lnet);

/**
 * Submit descriptors as o2_tx_burst() does, and let the node choose the NI that sends each, the
 * destination's NID, and the gateway. Queue's thread.
 *
 * A descriptor's nid may be any NID of the destination. Leave via 0; any other value fixes the
 * gateway. The node may change nid, via and timeout_ms while it owns a descriptor, and restores
 * them. A message that fails before it was posted is tried on another path, if there is one, at
 * most "lnet_retry_count" times and within its deadline. So it is still delivered at most once.
 * Only a Multi-Rail node (o2_rail.h) lets messages to one destination overtake each other.
 *
 * @return How many were accepted, from the first. Each comes back once from o2_lnet_step() or
 *   o2_lnet_take_done() on this queue. Without a route its status is -ENETUNREACH, and with all its
 *   routes down -EHOSTUNREACH.
 */
unsigned int o2_lnet_tx_burst(struct o2_lnet_queue *lq, struct o2_tx *const *txs,
                              unsigned int count);

/**
 * Take the messages for the node's portals out of a burst; the node will settle them. Queue's
 * thread.
 *
 * @param lq A queue of a node that has one port.
 * @param[in,out] rxs Messages from o2_rx_burst(). Hand them over before collecting 4096 more.
 * @param count How many there are.
 * @return How many are left for the application, moved to the front in their order.
 */
unsigned int o2_lnet_take_rx(struct o2_lnet_queue *lq, struct o2_rx *rxs, unsigned int count);

/** As o2_lnet_take_rx(), for completions with a tag from O2_LNET_TAG up. Queue's thread. */
unsigned int o2_lnet_take_done(struct o2_lnet_queue *lq, struct o2_tx **txs, unsigned int count);

/**
 * How many more messages the queue can keep a record of. o2_rx_burst() hands out no more than this,
 * so the rest wait in their receive buffers and hold their senders' credits. Queue's thread.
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
 * Collect the queue's messages and completions, dropping those that are not the node's, then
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
	uint64_t overflows; /**< Of those, the ones that o2_lnet_take_rx() had no room for. */
	uint64_t forwarded; /**< Messages matched on another queue than the one they reached. */
	uint64_t reserved[8];
};

/** Read the counters of the node's portals, pings and selftest, summed over its queues. Any thread.
 */
void o2_lnet_stats(const struct o2_lnet *lnet, struct o2_lnet_stats *stats);

#define O2_PING_SIZE 3960 /**< The largest answer that a ping asks for. */
#define O2_PING_NIDS 246  /**< The interfaces that fit in it. */

#define O2_LARGE_NID_TEXT_SIZE 80 /**< Holds a large (IPv6) NID as text. */

#define O2_PING_NOT_ROUTER (1U << 2)
#define O2_PING_MULTI_RAIL (1U << 3)
#define O2_PING_DISCOVERY (1U << 4)
#define O2_PING_LARGE_ADDR (1U << 5)    /**< It has large NIDs too. */
#define O2_PING_PRIMARY_LARGE (1U << 6) /**< The first of those is its primary NID. */

/** A NID whose address is longer than 32 bits, such as an IPv6 one. No o2ib NID is large. */
struct o2_large_nid {
	uint32_t net;     /**< The network word, as o2_nid_net() gives it. 0 if there is no NID. */
	uint32_t length;  /**< The bytes of addr that count. */
	uint8_t addr[16]; /**< In network byte order. */
};

/**
 * Write a large NID as Lustre does, such as "2001:db8::1@tcp". Any thread.
 *
 * @return @p text.
 */
const char *o2_large_nid_format(const struct o2_large_nid *nid, char text[O2_LARGE_NID_TEXT_SIZE]);

/** What a node says of itself. */
struct o2_ping_info {
	uint32_t features; /**< O2_PING_*, and bits that this release does not know. */
	uint32_t pid;
	uint32_t sequence; /**< Rises when its configuration changes. */
	uint32_t count;    /**< Interfaces in nis. 0@lo is left out. */
	bool truncated;    /**< It has more than the answer held. */
	bool swapped;      /**< Its byte order is not ours. */
	/** With O2_PING_PRIMARY_LARGE, its primary NID. Otherwise that is the first of nis. */
	struct o2_large_nid large_primary __attribute__((aligned(8)));
	uint32_t large_count; /**< Its large NIDs, which nis cannot hold. */
	/** Bit i says that nis[i] is down only as advice, and still answers. Kernels set none. */
	uint32_t serving;
	struct {
		o2_nid_t nid;
		bool up;
	} nis[O2_PING_NIDS]; /**< Each NID, and whether the node reports it as up. */
};

/**
 * Parse the answer to a ping, in either byte order. Any thread.
 *
 * @param data The ping data, aligned to 4 bytes.
 * @param length Its bytes.
 * @param[out] info What it says.
 * @param[out] error Says what is wrong with it. May be NULL.
 * @return 0, or -EPROTO.
 */
int o2_ping_decode(const void *data, size_t length, struct o2_ping_info *info,
                   struct o2_error *error);

/**
 * Told of a ping's outcome.
 *
 * @param arg As given to o2_lnet_ping().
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
 * @param lq The queue that sends the ping, and calls @p done.
 * @param nid The very NID to ping.
 * @param timeout_ms 0 for the port's "timeout".
 * @param done Called once, later, if this returns 0.
 * @param arg Passed to @p done.
 * @return 0; as o2_route_lookup(); -ENOBUFS if 4096 pings are in flight on this queue.
 */
int o2_lnet_ping(struct o2_lnet_queue *lq, o2_nid_t nid, uint32_t timeout_ms, o2_ping_fn *done,
                 void *arg);

/** The primary NID of the node that has @p nid, as far as pings and pushes have shown. Any thread.
 */
o2_nid_t o2_lnet_primary(const struct o2_lnet *lnet, o2_nid_t nid);

#define O2_MAX_ROUTES 4096 /**< The most routes that a node holds. */

enum o2_route_state {
	O2_ROUTE_UNCHECKED = 0, /**< Its first ping is under way. It is used meanwhile. */
	O2_ROUTE_UP = 1,
	O2_ROUTE_NO_ANSWER = 2,  /**< The gateway's last ping failed. */
	O2_ROUTE_NOT_ROUTER = 3, /**< The gateway has routing turned off. */
	O2_ROUTE_NET_DOWN = 4,   /**< The gateway has no working interface on that network. */
};

/** Later releases take members from reserved, which must be zero. */
struct o2_route {
	o2_nid_t gateway;  /**< On one of the node's networks. */
	uint32_t net;      /**< The network that it reaches. */
	uint32_t priority; /**< The lowest wins; then the fewest hops. */
	uint8_t hops;      /**< 0 if unknown. */
	uint8_t state;     /**< Out: enum o2_route_state. */
	uint64_t reserved[2];
};

/**
 * Add a route, and start to ping its gateway. Any thread.
 *
 * @return 0; -EINVAL if the gateway is on none of our networks, or net is one of them; -EEXIST;
 *   -ENOSPC at O2_MAX_ROUTES, or at 256 routes to one network.
 */
int o2_route_add(struct o2_lnet *lnet, const struct o2_route *route, struct o2_error *error);

/**
 * Remove the route to @p net through @p gateway. Any thread.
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
 * Find the "via" of a descriptor for @p nid, as o2_tx_burst() needs it. Destinations are spread
 * over equal routes, and each keeps to one. Any thread.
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
