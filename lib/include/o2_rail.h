/* SPDX-License-Identifier: BSD-3-Clause */
/**
 * @file
 * Multi-Rail: a node with several NIs, and peers with several NIDs.
 *
 * A node is Multi-Rail if its configuration names several NIDs, or sets "multi_rail". Such a node
 * lists all its NIDs when it is pinged. It discovers each node that it sends to: it pings that
 * peer to learn its NIDs, and then pushes its own list. Messages do not wait for that; until the
 * push is acknowledged they all leave from one NI.
 *
 * A path is a local NI, a NID of the peer and, for another network, a gateway. For each message,
 * o2_lnet_tx_burst() chooses among the paths by these in turn:
 * 1. links that are up, and health, which failures lower and answered recovery pings raise;
 * 2. the priorities and pairs of the preferences (lnetctl's "udsp");
 * 3. the NUMA distance between the queue's thread and the NI;
 * 4. the fewest bytes in flight;
 * 5. rotation.
 *
 * A peer has a name, its primary NID, and any of its NIDs reaches it. The name is the NID to which
 * the application first sent, or that was configured first; else it is the first that the peer
 * lists.
 *
 * Any thread may make the calls here, unless they say otherwise. Those that change the node return
 * -EPERM if it is not Multi-Rail. An error argument may be NULL.
 */
#ifndef O2_RAIL_H
#define O2_RAIL_H

#include <stdbool.h>
#include <stdint.h>

#include "o2_lnet.h"

#ifdef __cplusplus
extern "C" {
#endif

#define O2_HEALTH_MAX 1000   /**< The health of an NI that has no failure against it. */
#define O2_LNET_PEER_NIDS 64 /**< The most NIDs that the node keeps for one peer. */

enum o2_ni_state {
	O2_NI_UP = 1,
	O2_NI_DOWN = 2,     /**< Its link is down, or its device has gone. */
	O2_NI_REMOVING = 3, /**< It sends nothing new, and serves while peers hear of that. */
	O2_NI_REMOVED = 4,  /**< Only the first NI is still listed then, since it names the node. */
};

/** "up", "down", "removing" or "removed". The string is static. */
const char *o2_ni_state_name(enum o2_ni_state state);

/** A snapshot of a local NI. Later releases take members from reserved, which is zero. */
struct o2_ni_info {
	o2_nid_t nid;
	uint32_t state;       /**< enum o2_ni_state. */
	uint32_t health;      /**< 0 to O2_HEALTH_MAX. */
	uint32_t priority;    /**< From the preferences. The lowest wins; UINT32_MAX if unset. */
	int32_t socket;       /**< Its device's NUMA node, or -1. */
	uint64_t tx_messages; /**< This and the next three are its port's counters. */
	uint64_t tx_bytes;
	uint64_t rx_messages;
	uint64_t rx_bytes;
	uint64_t failures; /**< Failed sends that were charged to it. */
	uint64_t resends;  /**< Messages that were moved off it. */
	uint64_t recovery_pings;
	uint64_t reserved[6];
};

/**
 * Read up to @p count local NIs, the primary first. It works on any node.
 *
 * @return How many there are, which may exceed @p count.
 */
unsigned int o2_lnet_ni_list(const struct o2_lnet *lnet, struct o2_ni_info *infos,
                             unsigned int count);

/** The port of the NI that has @p nid, or NULL. It is valid until o2_lnet_ni_remove(). */
struct o2_port *o2_lnet_ni_port(const struct o2_lnet *lnet, o2_nid_t nid);

/**
 * Open a port and add it to the node, which may be under traffic. The node's memory regions are
 * registered with its device, and peers are told. It blocks while the port opens. The node must
 * have come from o2_lnet_open().
 *
 * @param conf As for o2_port_open(), with the node's numbers of queues and clients. NULL takes the
 *   node's own options.
 * @param nid The new NI's NID. It replaces the one in @p conf.
 * @return 0; -EEXIST if the node has that NID; -EBUSY while it is being removed; -ENOSPC at
 *   O2_MAX_NIS; -EINVAL if the node's routes lead to that network; or as o2_port_open().
 */
int o2_lnet_ni_add(struct o2_lnet *lnet, const struct o2_conf *conf, o2_nid_t nid,
                   struct o2_error *error);

/**
 * Begin to remove an NI. It gets no new messages to send, and peers are told. Two seconds later its
 * port stops. The node closes the port when every queue has been driven and every message from it
 * is settled; then o2_lnet_ni_list() omits it. The first port is never closed, since it holds the
 * descriptors. Do not use an o2_queue of a removed port once its messages are settled.
 *
 * @return 0; -ENOENT; -EBUSY if it is the last NI.
 */
int o2_lnet_ni_remove(struct o2_lnet *lnet, o2_nid_t nid, struct o2_error *error);

#define O2_LNET_PEER_MULTI_RAIL (1U << 0) /**< It knows all its NIDs as one node's. */
#define O2_LNET_PEER_CONFIGURED (1U << 1) /**< It was added by hand, and keeps those NIDs. */
#define O2_LNET_PEER_DISCOVERED (1U << 2) /**< It has answered a ping, or pushed its NIDs. */
#define O2_LNET_PEER_KNOWS_US (1U << 3)   /**< It has our NIDs, so any NI may send to it. */
#define O2_LNET_PEER_GATEWAY (1U << 4)    /**< A route goes through it. */

/** One NID of a peer. Later releases take members from reserved, which is zero. */
struct o2_peer_ni_info {
	o2_nid_t nid;
	uint32_t health;   /**< 0 to O2_HEALTH_MAX. */
	uint32_t priority; /**< As in struct o2_ni_info. */
	bool up;           /**< As the peer last reported, unless it has answered there since. */
	bool listed; /**< False for a name that the peer no longer lists. It gets no traffic. */
	uint64_t failures; /**< Failed sends that were charged to it. */
	uint64_t recovery_pings;
	uint64_t reserved[2];
};

/** A snapshot of a remote node. Later releases take members from reserved, which is zero. */
struct o2_lnet_peer {
	o2_nid_t primary;
	/** Its name as text. This differs from primary if the peer's own is a large (IPv6) NID. */
	char name[O2_LARGE_NID_TEXT_SIZE];
	uint32_t flags; /**< O2_LNET_PEER_*. */
	uint32_t count; /**< NIDs in nis. */
	uint64_t reserved[4];
	struct o2_peer_ni_info nis[O2_LNET_PEER_NIDS];
};

/**
 * Read the next peer that the node has a record of.
 *
 * @param[in,out] cursor 0 for the first; the call advances it.
 * @return False after the last.
 */
bool o2_lnet_peer_next(const struct o2_lnet *lnet, uint32_t *cursor, struct o2_lnet_peer *peer);

/**
 * Read the peer that has @p nid.
 *
 * @return 0, or -ENOENT.
 */
int o2_lnet_peer_get(const struct o2_lnet *lnet, o2_nid_t nid, struct o2_lnet_peer *peer);

/**
 * Configure a peer by hand, as "lnetctl peer add" does. Discovery never changes its NIDs, only
 * their status. If the first NID names a configured peer, the list replaces that peer's.
 *
 * @param nids Its NIDs, the primary first.
 * @param multi_rail Whether it knows our NIDs as one node's, so that any NI may send to it.
 * @return 0; -EINVAL for no NID, too many, a repeated one or one of ours; -EEXIST if another
 *   configured peer has one of them; -ENOSPC if the table is full of configured peers.
 */
int o2_lnet_peer_add(struct o2_lnet *lnet, const o2_nid_t *nids, unsigned int count,
                     bool multi_rail, struct o2_error *error);

/**
 * Forget the peer that has @p nid. Its connections stay, and the next send discovers it afresh.
 *
 * @return 0, or -ENOENT.
 */
int o2_lnet_peer_delete(struct o2_lnet *lnet, o2_nid_t nid);

/**
 * Discover the peer that has @p nid again, or for the first time. The main queue does the work, and
 * the peer's flags show the outcome.
 *
 * @return 0; -EINVAL if @p nid names no other node; -ENOSPC as o2_lnet_peer_add().
 */
int o2_lnet_discover(struct o2_lnet *lnet, o2_nid_t nid);

/**
 * Replace the node's preferences.
 *
 * @param rules As the option "udsp" takes them.
 * @return 0; -EINVAL for a bad rule, and then the old rules stay; -ENOMEM.
 */
int o2_lnet_set_udsp(struct o2_lnet *lnet, const char *rules, struct o2_error *error);

/**
 * As o2_lnet_ping(), from the NI that has @p source and to exactly @p nid, so that each pair of NIs
 * can be tested. Queue's thread.
 *
 * @return As o2_lnet_ping(); -ENOENT if the node has no such NI; -ENETUNREACH if that NI has no way
 *   to @p nid.
 */
int o2_lnet_ping_from(struct o2_lnet_queue *lq, o2_nid_t source, o2_nid_t nid, uint32_t timeout_ms,
                      o2_ping_fn *done, void *arg);

#ifdef __cplusplus
}
#endif

#endif /* O2_RAIL_H */
