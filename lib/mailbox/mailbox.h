/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Notices between the control step and one queue, over an rte_ring each way. Posting cannot fail
 * or allocate: a notice waits in a letter, which its subject embeds, until the ring has room.
 */
#ifndef O2_MAILBOX_MAILBOX_H
#define O2_MAILBOX_MAILBOX_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/queue.h>

#include <rte_ring.h>

#include "common/wakeup.h"
#include "o2_nid.h"

/* A notice may have several kinds. They are handled from the lowest bit up. */
enum notice_kind {
	/* To the queue, about a link. */
	NOTICE_ATTACH = 1 << 0,
	NOTICE_ESTABLISH = 1 << 1,
	NOTICE_LINGER = 1 << 2, /* finish what is on the wire, then stop */
	NOTICE_CLOSE = 1 << 3,  /* stop now */
	NOTICE_DRAIN = 1 << 4,  /* the QP is in error */
	NOTICE_DESTROYED = 1 << 5,
	/* To control, about a link. */
	NOTICE_ATTACHED = 1 << 6,
	NOTICE_STOPPED = 1 << 7, /* the queue posts no more */
	NOTICE_DRAINED = 1 << 8,
	NOTICE_RECLAIMED = 1 << 9, /* the queue holds nothing of the device's */
	NOTICE_RELEASED = 1 << 10, /* nor any receive buffer: the link may be freed */
	/* About a NID. */
	NOTICE_WANTED = 1 << 11, /* to control: sends wait, and there is no connection */
	NOTICE_UNWANTED = 1 << 12,
	NOTICE_FAIL_SENDS = 1 << 13,
	/* About the whole queue. It answers STOP with FINISHED, and SUSPEND with SUSPENDED. */
	NOTICE_STOP = 1 << 14,
	NOTICE_RESUME = 1 << 15,
	NOTICE_SUSPEND = 1 << 16, /* leave the CQ alone */
	NOTICE_FINISHED = 1 << 17,
	NOTICE_SUSPENDED = 1 << 18,
	/* To the queue, about a NID: find out whether its connections still live. */
	NOTICE_PROBE = 1 << 19,
};

struct notice {
	struct shared_conn *shared; /* or NULL */
	o2_nid_t nid;
	const char *why; /* a static string, with NOTICE_STOPPED */
	uint32_t kinds;
	int32_t status;
};

/* The sender's. It may be freed whenever it is not pending. */
struct notice_slot {
	TAILQ_ENTRY(notice_slot) entry;
	struct notice notice;
};

struct mailbox {
	struct rte_ring *ring;
	struct wakeup *wakeup;        /* the receiver's */
	struct wakeup *sender_wakeup; /* rung when a full ring has room again */
	TAILQ_HEAD(, notice_slot) pending __rte_cache_aligned; /* the sender's */
};

/* The two mailboxes between control and one data queue. */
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

/* Add a kind to the letter, and put it behind all others. */
void mailbox_post(struct mailbox *mailbox, struct notice_slot *notice_slot, enum notice_kind kind);

/* Take back a letter, if it is pending. */
void mailbox_withdraw(struct mailbox *mailbox, struct notice_slot *notice_slot);

/* Move pending letters into the ring, as far as it has room. */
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

unsigned int mailbox_receive(struct mailbox *mailbox, struct notice *notices, unsigned int count);

#endif /* O2_MAILBOX_MAILBOX_H */
