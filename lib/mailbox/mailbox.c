/* SPDX-License-Identifier: BSD-3-Clause */
/* Posting and receiving notices. */
#include "mailbox.h"

#include <errno.h>

#include <rte_malloc.h>

#include "common/eal_objects.h"

#define RING_NOTICES 511

static int
mailbox_init(struct mailbox *mailbox, struct doorbell *bell, struct doorbell *sender_bell,
             int socket)
{
	mailbox->bell = bell;
	mailbox->sender_bell = sender_bell;
	TAILQ_INIT(&mailbox->pending);
	mailbox->ring = eal_ring_create(RING_NOTICES, sizeof(struct notice),
	                                RING_F_SP_ENQ | RING_F_SC_DEQ, socket);
	return mailbox->ring != NULL ? 0 : -ENOMEM;
}

int
channel_init(struct channel *channel, struct doorbell *queue_bell, struct doorbell *control_bell,
             int socket)
{
	int status = mailbox_init(&channel->to_queue, queue_bell, control_bell, socket);

	return status != 0 ? status
	                   : mailbox_init(&channel->to_control, control_bell, queue_bell, socket);
}

void
channel_fini(struct channel *channel)
{
	rte_free(channel->to_queue.ring);
	rte_free(channel->to_control.ring);
}

void
mailbox_post(struct mailbox *mailbox, struct letter *letter, enum notice_kind kind)
{
	if (letter_pending(letter))
		TAILQ_REMOVE(&mailbox->pending, letter, entry);
	letter->notice.kinds |= kind;
	TAILQ_INSERT_TAIL(&mailbox->pending, letter, entry);
}

void
mailbox_withdraw(struct mailbox *mailbox, struct letter *letter)
{
	if (letter_pending(letter))
		TAILQ_REMOVE(&mailbox->pending, letter, entry);
	letter->notice.kinds = 0;
}

void
mailbox_flush(struct mailbox *mailbox)
{
	bool sent = false;

	while (mailbox_has_pending(mailbox) && !rte_ring_full(mailbox->ring)) {
		struct letter *letter = TAILQ_FIRST(&mailbox->pending);
		struct notice notice = letter->notice;

		/* First, because the receiver may free the letter as soon as it has the notice. */
		mailbox_withdraw(mailbox, letter);
		rte_ring_sp_enqueue_elem(mailbox->ring, &notice, sizeof(notice));
		sent = true;
	}
	if (sent)
		doorbell_ring(mailbox->bell);
}

unsigned int
mailbox_receive(struct mailbox *mailbox, struct notice *notices, unsigned int count)
{
	unsigned int left;
	unsigned int received = rte_ring_sc_dequeue_burst_elem(mailbox->ring, notices,
	                                                       sizeof(*notices), count, &left);

	/* A sender with letters left over saw a ring this full, and may have gone to sleep. */
	if (received + left > RING_NOTICES / 2)
		doorbell_ring(mailbox->sender_bell);
	return received;
}
