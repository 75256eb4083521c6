/* SPDX-License-Identifier: BSD-3-Clause */
/**
 * @file
 * Portals: post buffers, and let LNet's rules match PUTs and GETs to them.
 *
 * A **portal** is a number that a message is addressed to. An **entry** is a buffer posted on a
 * portal, with the match bits and the source that it accepts. Each PUT or GET takes the oldest
 * entry that fits, the node moves its data, and an **event** tells the application. The calls go in
 * this order: o2_portal_open() once; o2_entry_post() for each buffer; then o2_portal_events() after
 * each step of the queue (o2_lnet.h), until an entry's last event gives its buffer back.
 *
 * An entry belongs to the queue on which it was posted: there it is matched and unlinked, and there
 * its events appear. The portal says which queue matches a message. If that is not the queue that
 * received it, the header crosses by ring; the payload still goes straight to the buffer.
 */
#ifndef O2_PORTAL_H
#define O2_PORTAL_H

#include <stdbool.h>
#include <stdint.h>

#include "o2_lnet.h"
#include "o2_mem.h"

#ifdef __cplusplus
extern "C" {
#endif

/**
 * Chooses the queue whose entries a message is matched against, for instance from match bits that
 * name it. Called on any queue's thread.
 *
 * @return An o2_queue_index(). Any other value drops the message.
 */
typedef unsigned int o2_steer_fn(const struct o2_rx *rx, void *arg);

/** An unmatched PUT waits for an entry, and holds its sender's credit meanwhile. */
#define O2_PORTAL_LAZY (1U << 0)

/**
 * Without owner or steer, each queue matches what it receives against its own entries, and nothing
 * crosses. Later releases take members from reserved, which must be zero.
 */
struct o2_portal_conf {
	uint32_t flags;              /**< O2_PORTAL_*. */
	struct o2_lnet_queue *owner; /**< This queue matches every message. */
	o2_steer_fn *steer;          /**< Or this chooses the queue. */
	void *steer_arg;
	uint64_t reserved[4];
};

/**
 * Match a portal's messages against entries, for the rest of the node's life. Any thread, one at a
 * time.
 *
 * @param lnet The node.
 * @param portal Below O2_PORTALS.
 * @param conf May be NULL. Its steer_arg must stay valid as long as the node is driven.
 * @return 0; -EINVAL for a bad portal or member; -EEXIST if the portal is open; -ENOMEM.
 */
int o2_portal_open(struct o2_lnet *lnet, unsigned int portal, const struct o2_portal_conf *conf);

/**
 * Drop the PUTs that wait on this queue for an entry of a lazy portal. Queue's thread.
 *
 * @return How many there were.
 */
unsigned int o2_portal_flush(struct o2_lnet_queue *lq, unsigned int portal);

#define O2_ENTRY_PUT (1U << 0)      /**< Peers may write the buffer. */
#define O2_ENTRY_GET (1U << 1)      /**< Peers may read it. */
#define O2_ENTRY_TRUNCATE (1U << 2) /**< Cut a message that is too long; else it is dropped. */
/** Use the message's offset. Otherwise each message follows the one before. */
#define O2_ENTRY_REMOTE_OFFSET (1U << 3)
#define O2_ENTRY_PID (1U << 4) /**< The source must have the entry's pid. */
/**
 * Unlink the entry when the last connection to the node that its nid names has closed, as when that
 * node exits or restarts. A node behind a router has no connection to us: give its entries a
 * deadline.
 */
#define O2_ENTRY_PEER_DOWN (1U << 5)

/** Later releases take members from reserved, which must be zero. */
struct o2_entry {
	uint64_t match_bits;
	uint64_t ignore_bits;
	/** The only source, or 0 or O2_NID_ANY. Any NID of a node stands for all of them. */
	o2_nid_t nid;
	void *buf;          /**< The library's until the entry's last event. */
	struct o2_mem *mem; /**< The region that holds buf, or NULL. */
	void *user;         /**< The application's. */
	uint32_t length;
	uint32_t uses; /**< It unlinks itself after this many messages; 0 for no limit. */
	/** 0, or the most that a message may take. It unlinks itself when less is left. */
	uint32_t max_size;
	uint32_t pid;
	uint16_t flags; /**< O2_ENTRY_*. */
	uint8_t portal;
	/** It unlinks itself this long after it was posted. 0 for never; at most UINT32_MAX. */
	uint64_t timeout_ms;
	uint64_t reserved[2];
};

/**
 * Post an entry behind the portal's others. A message takes the first that fits its operation,
 * source and match bits. The cost of matching depends on how many different ignore_bits a portal
 * has in use, and not on how many entries. Queue's thread.
 *
 * @param lq The queue that will match the entry, and report its events.
 * @param entry It is copied.
 * @param[out] handle For o2_entry_unlink(). May be NULL.
 * @return 0; -EINVAL for a bad member, or a portal that is not open; -EXDEV if another queue owns
 *   the portal; -ENOBUFS at "max_entries"; -ENOMEM.
 */
int o2_entry_post(struct o2_lnet_queue *lq, const struct o2_entry *entry, uint64_t *handle);

/**
 * Stop matching an entry. Its last event comes once its transfers have ended. Queue's thread.
 *
 * @return 0, or -ENOENT if it is unlinked already.
 */
int o2_entry_unlink(struct o2_lnet_queue *lq, uint64_t handle);

enum o2_portal_event_type {
	O2_PORTAL_PUT = 1, /**< A peer's data is in the buffer, and ACKed if it asked. */
	O2_PORTAL_GET = 2, /**< A peer has read the buffer. */
	/**
	 * The entry was unlinked, and has no transfer under way. Only user, portal, last and status
	 * are set. status is 0 after o2_entry_unlink(), -ETIMEDOUT at the deadline, and -ECONNRESET
	 * for O2_ENTRY_PEER_DOWN.
	 */
	O2_PORTAL_UNLINK = 3,
};

/** Later releases take members from reserved, which is zero. */
struct o2_portal_event {
	void *user;   /**< The entry's. */
	o2_nid_t nid; /**< The source. A reply goes to it, with the same via. */
	o2_nid_t via;
	o2_nid_t primary; /**< The source's primary NID. */
	uint64_t match_bits;
	uint64_t hdr_data;
	uint32_t pid;
	uint32_t offset;    /**< Where in the buffer. */
	uint32_t length;    /**< The bytes moved. */
	uint32_t requested; /**< The bytes that the peer offered or asked for. */
	int32_t status; /**< 0, or as a descriptor's. A failed transfer still counts as a use. */
	uint8_t type;   /**< enum o2_portal_event_type. */
	uint8_t portal;
	bool last; /**< Every entry's final event: the buffer is the application's again. */
	uint64_t incarnation; /**< The source's, as in struct o2_rx. */
	uint64_t reserved[1];
};

/**
 * Collect the events of this queue's entries, oldest first. None is ever lost: each counts
 * against "max_messages" until it is collected, and at that limit senders must wait. Queue's
 * thread.
 *
 * @return How many it stored, at most @p count.
 */
unsigned int o2_portal_events(struct o2_lnet_queue *lq, struct o2_portal_event *events,
                              unsigned int count);

#ifdef __cplusplus
}
#endif

#endif /* O2_PORTAL_H */
