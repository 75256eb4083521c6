/* SPDX-License-Identifier: BSD-3-Clause */
/* Rings between queues: descriptors to and from a peer's home, and messages to a client queue. */
#include <errno.h>

#include <rte_malloc.h>

#include "common/eal_objects.h"
#include "internal.h"
#include "wire/pack.h"

#define FORWARD_MESSAGES 1023
/* More than one connection can have unsettled. A settlement then always finds room. */
#define FORWARD_UNSETTLED 131071

static_assert(FORWARD_UNSETTLED > UINT8_MAX * (PACK_LONG_MAX / sizeof(struct pack_record)),
              "forward");

void
outbox_flush(struct o2_queue *queue)
{
	struct outbox *outbox = &queue->outbox;

	/* An inbox has room for every descriptor that exists. */
	rte_ring_mp_enqueue_bulk(outbox->to->inbox, (void **)outbox->txs, outbox->count, NULL);
	wakeup_notify(&outbox->to->wakeup);
	outbox->count = 0;
}

void
outbox_add(struct o2_queue *queue, struct o2_queue *to, struct tx *tx)
{
	struct outbox *outbox = &queue->outbox;

	if (outbox->count != 0 && (outbox->to != to || outbox->count == RTE_DIM(outbox->txs)))
		outbox_flush(queue);
	outbox->to = to;
	outbox->txs[outbox->count++] = &tx->pub;
}

int
o2_queue_forward(struct o2_queue *queue, struct o2_queue *client)
{
	const unsigned int flags = RING_F_SP_ENQ | RING_F_SC_DEQ;
	struct rx_forward *forward = &queue->forward;
	int socket = queue->ni->dev->socket;

	if (queue->cq == NULL || client->cq != NULL || queue->ni != client->ni)
		return -EINVAL;
	if (forward->client != NULL)
		return -EEXIST;
	forward->messages = eal_ring_create(FORWARD_MESSAGES, sizeof(struct o2_rx), flags, socket);
	forward->settlements =
		eal_ring_create(FORWARD_UNSETTLED, sizeof(struct settlement), flags, socket);
	if (forward->messages == NULL || forward->settlements == NULL) {
		forward_fini(forward);
		return -ENOMEM;
	}
	forward->client = client;
	forward->next = client->forwarders;
	client->forwarders = client->next_forwarder = queue;
	return 0;
}

void
forward_fini(struct rx_forward *forward)
{
	rte_free(forward->messages);
	rte_free(forward->settlements);
	*forward = (struct rx_forward){0};
}

static unsigned int
forward_room(const struct rx_forward *forward)
{
	return RTE_MIN(rte_ring_free_count(forward->messages),
	               FORWARD_UNSETTLED - forward->unsettled);
}

bool
forward_can_move(const struct o2_queue *queue)
{
	return !STAILQ_EMPTY(&queue->to_deliver) && forward_room(&queue->forward) != 0;
}

unsigned int
forward_step(struct o2_queue *queue)
{
	struct rx_forward *forward = &queue->forward;
	struct settlement settlements[QUEUE_BURST];
	struct o2_rx rxs[QUEUE_BURST];
	unsigned int settled =
		rte_ring_sc_dequeue_burst_elem(forward->settlements, settlements,
	                                       sizeof(*settlements), RTE_DIM(settlements), NULL);

	for (unsigned int i = 0; i < settled; i++)
		forward->unsettled -=
			settle(queue, &settlements[i], "o2_rx_release, _drop or _accept");

	unsigned int count =
		deliver(queue, rxs, 0, RTE_MIN(forward_room(forward), (unsigned int)QUEUE_BURST));

	if (count != 0) {
		forward->unsettled += count;
		rte_ring_sp_enqueue_bulk_elem(forward->messages, rxs, sizeof(*rxs), count, NULL);
		wakeup_notify(&forward->client->wakeup);
	}
	return settled + count;
}

unsigned int
forward_collect(struct o2_queue *client, struct o2_rx *rxs, unsigned int count)
{
	struct o2_queue *first = client->next_forwarder;
	unsigned int taken = 0;

	do {
		struct o2_queue *forwarder = client->next_forwarder;
		unsigned int got =
			rte_ring_sc_dequeue_burst_elem(forwarder->forward.messages, rxs + taken,
		                                       sizeof(*rxs), count - taken, NULL);

		/* The data queue may have gone to sleep on a full ring. */
		if (got != 0)
			wakeup_notify(&forwarder->wakeup);
		taken += got;
		client->next_forwarder = forwarder->forward.next != NULL ? forwarder->forward.next
		                                                         : client->forwarders;
	} while (taken < count && client->next_forwarder != first);
	return taken;
}

bool
forward_has_messages(const struct o2_queue *client)
{
	for (const struct o2_queue *forwarder = client->forwarders; forwarder != NULL;
	     forwarder = forwarder->forward.next)
		if (!rte_ring_empty(forwarder->forward.messages))
			return true;
	return false;
}

bool
forward_settlement(struct o2_queue *client, const struct o2_rx *rx,
                   const struct settlement *settlement)
{
	const struct o2_queue *home =
		client->setup.queues[ni_home(client->ni, rx->via != 0 ? rx->via : rx->nid)];

	return home->forward.client == client &&
	       rte_ring_sp_enqueue_elem(home->forward.settlements, (void *)settlement,
	                                sizeof(*settlement)) == 0;
}

void
forward_wake_forwarders(struct o2_queue *client)
{
	for (struct o2_queue *forwarder = client->forwarders; forwarder != NULL;
	     forwarder = forwarder->forward.next)
		wakeup_notify(&forwarder->wakeup);
}
