/* SPDX-License-Identifier: BSD-3-Clause */
/* Rings between queues: descriptors to and from a peer's home, and messages to a client queue. */
#include <errno.h>

#include <rte_malloc.h>

#include "common/eal_objects.h"
#include "internal.h"
#include "wire/pack.h"

#define FEED_MESSAGES 1023
/* More than one connection can have unsettled. A verdict then always finds room. */
#define FEED_UNSETTLED 131071

static_assert(FEED_UNSETTLED > UINT8_MAX * (PACK_LONG_MAX / sizeof(struct pack_record)), "feed");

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
	struct feed *feed = &queue->feed;
	int socket = queue->ni->dev->socket;

	if (queue->cq == NULL || client->cq != NULL || queue->ni != client->ni)
		return -EINVAL;
	if (feed->client != NULL)
		return -EEXIST;
	feed->messages = eal_ring_create(FEED_MESSAGES, sizeof(struct o2_rx), flags, socket);
	feed->verdicts = eal_ring_create(FEED_UNSETTLED, sizeof(struct settlement), flags, socket);
	if (feed->messages == NULL || feed->verdicts == NULL) {
		feed_fini(feed);
		return -ENOMEM;
	}
	feed->client = client;
	feed->next = client->feeders;
	client->feeders = client->next_feeder = queue;
	return 0;
}

void
feed_fini(struct feed *feed)
{
	rte_free(feed->messages);
	rte_free(feed->verdicts);
	*feed = (struct feed){0};
}

static unsigned int
feed_room(const struct feed *feed)
{
	return RTE_MIN(rte_ring_free_count(feed->messages), FEED_UNSETTLED - feed->unsettled);
}

bool
feed_can_move(const struct o2_queue *queue)
{
	return !TAILQ_EMPTY(&queue->to_deliver) && feed_room(&queue->feed) != 0;
}

unsigned int
feed_step(struct o2_queue *queue)
{
	struct feed *feed = &queue->feed;
	struct settlement settlements[QUEUE_BURST];
	struct o2_rx rxs[QUEUE_BURST];
	unsigned int settled = rte_ring_sc_dequeue_burst_elem(
		feed->verdicts, settlements, sizeof(*settlements), RTE_DIM(settlements), NULL);

	for (unsigned int i = 0; i < settled; i++)
		settle(queue, &settlements[i]);
	feed->unsettled -= settled;

	unsigned int count =
		deliver(queue, rxs, RTE_MIN(feed_room(feed), (unsigned int)QUEUE_BURST));

	if (count != 0) {
		feed->unsettled += count;
		rte_ring_sp_enqueue_bulk_elem(feed->messages, rxs, sizeof(*rxs), count, NULL);
		wakeup_notify(&feed->client->wakeup);
	}
	return settled + count;
}

unsigned int
feed_collect(struct o2_queue *client, struct o2_rx *rxs, unsigned int count)
{
	struct o2_queue *first = client->next_feeder;
	unsigned int taken = 0;

	do {
		struct o2_queue *feeder = client->next_feeder;
		unsigned int got = rte_ring_sc_dequeue_burst_elem(
			feeder->feed.messages, rxs + taken, sizeof(*rxs), count - taken, NULL);

		/* It may have gone to sleep on a full ring. */
		if (got != 0)
			wakeup_notify(&feeder->wakeup);
		taken += got;
		client->next_feeder =
			feeder->feed.next != NULL ? feeder->feed.next : client->feeders;
	} while (taken < count && client->next_feeder != first);
	return taken;
}

bool
feed_has_messages(const struct o2_queue *client)
{
	for (const struct o2_queue *feeder = client->feeders; feeder != NULL;
	     feeder = feeder->feed.next)
		if (!rte_ring_empty(feeder->feed.messages))
			return true;
	return false;
}

void
feed_return(struct settlement *settlement)
{
	/* Neither pointer changes while the message is unsettled. */
	const struct o2_queue *feeder = settlement->slot->conn->queue;

	rte_ring_sp_enqueue_elem(feeder->feed.verdicts, settlement, sizeof(*settlement));
}

void
feed_wake_feeders(struct o2_queue *client)
{
	for (struct o2_queue *feeder = client->feeders; feeder != NULL; feeder = feeder->feed.next)
		wakeup_notify(&feeder->wakeup);
}
