/* SPDX-License-Identifier: BSD-3-Clause */
/**
 * @file
 * A port's peers: their state, events about them, and connecting or closing by hand.
 *
 * Here a peer is one NID on the port's own network. An application needs none of this to send and
 * receive, since the port dials on the first send, and again after a connection breaks. The control
 * step keeps the peers' records. These calls read a copy of them, or leave the control step a
 * command, so any thread may make them.
 */
#ifndef O2_PEER_H
#define O2_PEER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "o2_nid.h"
#include "o2_port.h"

#ifdef __cplusplus
extern "C" {
#endif

#define O2_PEER_TEXT_SIZE 128

enum o2_peer_state {
	O2_PEER_DOWN = 0,       /**< No connection, and none wanted. */
	O2_PEER_CONNECTING = 1, /**< A dial or an accept is under way. */
	O2_PEER_WAITING = 2,    /**< A redial is deferred. */
	O2_PEER_UP = 3,
};

/** A snapshot of a peer. Later releases take members from reserved, which is zero. */
struct o2_peer_info {
	o2_nid_t nid;
	uint64_t incarnation; /**< Of its latest connection. */
	uint64_t connects;    /**< Connections established so far. */
	uint8_t state;        /**< enum o2_peer_state. */
	bool o2pmd;           /**< It is an o2pmd node, not a kernel. */
	bool packing;
	uint8_t queue_depth; /**< The smallest among its connections, or the last one's. */
	uint16_t max_frags;
	uint16_t conns;      /**< Established connections. */
	uint16_t home;       /**< Its home queue's index. */
	uint16_t dead_dials; /**< Failed dials whose QPs are not yet freed. */
	uint32_t retries;    /**< Redials in a row. */
	/** The latest failure, as a negative errno value; 0 if none, or if the peer left cleanly.
	 */
	int32_t last_error;
	uint32_t connect_us; /**< How long its latest connection took to set up. */
	char last_error_text[O2_PEER_TEXT_SIZE];
	char depth_text[O2_PEER_TEXT_SIZE]; /**< Why the depth is below "peer_credits", or empty. */
	uint64_t reserved[8];
};

/**
 * Read peers, a page at a time. Any thread.
 *
 * @param port The port to read.
 * @param[in,out] cursor 0 for the first page; the call advances it.
 * @param[out] infos Receives the peers, in no particular order.
 * @param count The room in @p infos.
 * @return How many it stored; fewer than @p count at the end.
 */
unsigned int o2_peer_list(const struct o2_port *port, uint32_t *cursor, struct o2_peer_info *infos,
                          unsigned int count);

/**
 * Read one peer. It scans the table, so keep it off the data path. Any thread.
 *
 * @param port The port to read.
 * @param nid The peer.
 * @param[out] info Receives its state.
 * @return 0, or -ENOENT if the port has no record of @p nid.
 */
int o2_peer_get(const struct o2_port *port, o2_nid_t nid, struct o2_peer_info *info);

/** What has passed between the port and one next hop. Reserved is zero. */
struct o2_peer_traffic {
	o2_nid_t nid;
	uint64_t tx_messages; /**< PUTs and GETs sent to it. */
	uint64_t tx_bytes;    /**< The payloads of the PUTs and REPLYs sent to it. */
	uint64_t rx_messages; /**< Its PUTs and GETs that were handed to the application. */
	uint64_t rx_bytes;    /**< The payloads of its PUTs and REPLYs. */
	uint64_t reserved[3];
};

/**
 * Read the traffic of peers, a page at a time. A peer is listed while it has a connection or a
 * waiting request; its counts start again from 0 if it returns after that. Any thread.
 *
 * @param port The port to read.
 * @param[in,out] cursor 0 for the first page; the call advances it.
 * @param[out] traffic Receives the peers, in no particular order.
 * @param count The room in @p traffic.
 * @return How many it stored; fewer than @p count at the end.
 */
unsigned int o2_peer_traffic_list(const struct o2_port *port, uint32_t *cursor,
                                  struct o2_peer_traffic *traffic, unsigned int count);

/**
 * Connect now, without waiting for a send. Unless the peer is up already, an event tells the
 * outcome. The port dials for at most "timeout", and lets the last dial finish. Any thread.
 *
 * @param port The port that dials.
 * @param nid The peer.
 * @return 0; -ENETUNREACH if @p nid is not on the port's network; -EAGAIN if too many commands
 *   wait for the control step.
 */
int o2_peer_connect(struct o2_port *port, o2_nid_t nid);

/**
 * Close a peer's connections, giving what is on the wire half a second to finish. Waiting sends
 * stay, and dial again. Any thread.
 *
 * @return As o2_peer_connect().
 */
int o2_peer_disconnect(struct o2_port *port, o2_nid_t nid);

/**
 * Close a peer's connections and dials, fail its sends with -ECONNABORTED, and forget it.
 * Any thread.
 *
 * @return As o2_peer_connect().
 */
int o2_peer_delete(struct o2_port *port, o2_nid_t nid);

enum o2_event_type {
	O2_EVENT_PEER_UP = 1,     /**< Its first connection is established. */
	O2_EVENT_PEER_DOWN = 2,   /**< Its last connection closed. */
	O2_EVENT_DIAL_FAILED = 3, /**< Dialling it failed, with no retry to come. */
	O2_EVENT_LINK_UP = 4,
	O2_EVENT_LINK_DOWN = 5,
};

/** Later releases may add types, and take members from reserved, which is zero. */
struct o2_event {
	uint32_t type;        /**< enum o2_event_type. */
	int32_t status;       /**< Why, as a negative errno value; or 0. */
	o2_nid_t nid;         /**< The peer's; for a link event, the port's. */
	uint64_t incarnation; /**< The peer's, when it goes up or down. It changes on restart. */
	uint64_t reserved[3];
};

/**
 * Collect events, oldest first. The port keeps the latest 1023, and counts those that nobody
 * collected as "events_overwritten". The control step makes them, and they wake no queue: collect
 * them after o2_control_poll() or o2_port_poll(), or on a timer. Any thread.
 *
 * @param port The port to read.
 * @param[out] events Receives the events.
 * @param count The room in @p events.
 * @return How many it stored.
 */
unsigned int o2_event_burst(struct o2_port *port, struct o2_event *events, unsigned int count);

#ifdef __cplusplus
}
#endif

#endif /* O2_PEER_H */
