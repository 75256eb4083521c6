/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Notices between the control step and one queue, over an rte_ring each way. Each connection, peer
 * and queue embeds a notice_slot. A notice waits there until the ring has room, so posting never
 * allocates or fails.
 */
#ifndef O2_MAILBOX_MAILBOX_H
#define O2_MAILBOX_MAILBOX_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/queue.h>

#include <rte_ring.h>

#include "common/wakeup.h"
#include "o2_nid.h"

/* One notice may be of several kinds. The receiver handles them from the lowest bit up. */
enum notice_kind {
	/* To the queue, about a connection. */
	NOTICE_ATTACH = 1 << 0,    /* add the new QP to your tables */
	NOTICE_ESTABLISH = 1 << 1, /* the handshake has succeeded: deliver and send */
	NOTICE_LINGER = 1 << 2,    /* finish what is on the wire, then stop posting */
	NOTICE_CLOSE = 1 << 3,     /* stop posting now */
	NOTICE_DRAIN = 1 << 4,     /* the QP is in error: take its last completions */
	NOTICE_DESTROYED = 1 << 5, /* the QP is gone: fail what was in flight */
	/* To the control step, about a connection. */
	NOTICE_ATTACHED = 1 << 6,  /* the QP's receive buffers are posted */
	NOTICE_STOPPED = 1 << 7,   /* the queue posts no more, as told or for a reason of its own */
	NOTICE_DRAINED = 1 << 8,   /* the QP may be destroyed */
	NOTICE_RECLAIMED = 1 << 9, /* the queue holds nothing of the device's for it */
	NOTICE_RELEASED = 1 << 10, /* nor any receive buffer, so the connection may be freed */
	/* About a NID. */
	NOTICE_WANTED = 1 << 11,     /* to the control step: sends wait, and need a connection */
	NOTICE_UNWANTED = 1 << 12,   /* to the control step: none waits any more */
	NOTICE_FAIL_SENDS = 1 << 13, /* to the queue: fail the waiting sends with status */
	/* About the whole queue. It answers STOP with FINISHED, and SUSPEND with SUSPENDED. */
	NOTICE_STOP = 1 << 14,    /* the port is stopping: complete every descriptor */
	NOTICE_RESUME = 1 << 15,  /* the device is back: poll the CQ again */
	NOTICE_SUSPEND = 1 << 16, /* the device is lost: leave the CQ alone */
	NOTICE_FINISHED = 1 << 17,
	NOTICE_SUSPENDED = 1 << 18,
	/* To the queue, about a NID: send a NOOP on each connection, to find out if it still works.
	 */
	NOTICE_PROBE = 1 << 19,
};

/* What travels in the ring. */
struct notice {
	struct shared_conn *shared; /* the connection that it is about, or NULL */
	o2_nid_t nid;               /* the peer that it is about, if any */
	const char *why;            /* with NOTICE_STOPPED: the cause, as a static string */
	uint32_t kinds;             /* bits of enum notice_kind */
	int32_t status;             /* for a close or a failure: a negative errno value */
};

/* Where a notice waits to be sent. The sender owns it, and may free it when it is not pending. */
struct notice_slot {
	TAILQ_ENTRY(notice_slot) entry;
	struct notice notice;
};

/* One direction, with one sending thread and one receiving thread. */
struct mailbox {
	struct rte_ring *ring;
	struct wakeup *wakeup;        /* wakes the receiver */
	struct wakeup *sender_wakeup; /* wakes the sender when a full ring has room again */
	TAILQ_HEAD(, notice_slot) pending __rte_cache_aligned; /* only the sender uses it */
};

/* The two mailboxes between the control step and one data queue. */
struct channel {
	struct mailbox to_queue;
	struct mailbox to_control;
};

int channel_init(struct channel *channel, struct wakeup *queue_wakeup,
                 struct wakeup *control_wakeup, int socket);
void channel_fini(struct channel *channel);

static inline bool
notice_is_pending(const struct notice_slot *notice_slot)
{
	return notice_slot->notice.kinds != 0;
}

/* Add a kind to the waiting notice, and put it behind all others. mailbox_flush() sends it. */
void mailbox_post(struct mailbox *mailbox, struct notice_slot *notice_slot, enum notice_kind kind);

/* Take back a notice, if it has not been sent. */
void mailbox_withdraw(struct mailbox *mailbox, struct notice_slot *notice_slot);

/* Move pending notices into the ring, as far as it has room, and wake the receiver. */
void mailbox_flush(struct mailbox *mailbox);

static inline bool
mailbox_has_pending(const struct mailbox *mailbox)
{
	return !TAILQ_EMPTY(&mailbox->pending);
}

static inline bool
mailbox_has_mail(const struct mailbox *mailbox)
{
	return !rte_ring_empty(mailbox->ring);
}

/* Take up to count notices, oldest first. Returns how many. */
unsigned int mailbox_receive(struct mailbox *mailbox, struct notice *notices, unsigned int count);

#endif /* O2_MAILBOX_MAILBOX_H */
