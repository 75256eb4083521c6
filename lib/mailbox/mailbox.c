/* SPDX-License-Identifier: BSD-3-Clause */
/* Posting and receiving notices. */
#include "mailbox.h"

#include <errno.h>

#include <rte_malloc.h>

#include "common/eal_objects.h"

#define RING_NOTICES 511

static int
mailbox_init(struct mailbox *mailbox, struct wakeup *wakeup, struct wakeup *sender_wakeup,
             int socket)
{
	mailbox->wakeup = wakeup;
	mailbox->sender_wakeup = sender_wakeup;
	TAILQ_INIT(&mailbox->pending);
	mailbox->ring = eal_ring_create(RING_NOTICES, sizeof(struct notice),
	                                RING_F_SP_ENQ | RING_F_SC_DEQ, socket);
	return mailbox->ring != NULL ? 0 : -ENOMEM;
}

int
channel_init(struct channel *channel, struct wakeup *queue_wakeup, struct wakeup *control_wakeup,
             int socket)
{
	int status = mailbox_init(&channel->to_queue, queue_wakeup, control_wakeup, socket);

	return status != 0
	               ? status
	               : mailbox_init(&channel->to_control, control_wakeup, queue_wakeup, socket);
}

void
channel_fini(struct channel *channel)
{
	rte_free(channel->to_queue.ring);
	rte_free(channel->to_control.ring);
}

void
mailbox_post(struct mailbox *mailbox, struct notice_slot *notice_slot, enum notice_kind kind)
{
	if (notice_is_pending(notice_slot))
		TAILQ_REMOVE(&mailbox->pending, notice_slot, entry);
	notice_slot->notice.kinds |= kind;
	TAILQ_INSERT_TAIL(&mailbox->pending, notice_slot, entry);
}

void
mailbox_withdraw(struct mailbox *mailbox, struct notice_slot *notice_slot)
{
	if (notice_is_pending(notice_slot))
		TAILQ_REMOVE(&mailbox->pending, notice_slot, entry);
	notice_slot->notice.kinds = 0;
}

void
mailbox_flush(struct mailbox *mailbox)
{
	bool sent = false;

	while (mailbox_has_pending(mailbox) && !rte_ring_full(mailbox->ring)) {
		struct notice_slot *notice_slot = TAILQ_FIRST(&mailbox->pending);
		struct notice notice = notice_slot->notice;

		/* Unlink it first: once the receiver has the notice, it may free the subject. */
		mailbox_withdraw(mailbox, notice_slot);
		rte_ring_sp_enqueue_elem(mailbox->ring, &notice, sizeof(notice));
		sent = true;
	}
	if (sent)
		wakeup_notify(mailbox->wakeup);
}

unsigned int
mailbox_receive(struct mailbox *mailbox, struct notice *notices, unsigned int count)
{
	unsigned int left;
	unsigned int received = rte_ring_sc_dequeue_burst_elem(mailbox->ring, notices,
	                                                       sizeof(*notices), count, &left);

	/* The sender may have found the ring full, and gone to sleep with notices pending. */
	if (received + left > RING_NOTICES / 2)
		wakeup_notify(mailbox->sender_wakeup);
	return received;
}
