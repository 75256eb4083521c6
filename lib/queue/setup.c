/* SPDX-License-Identifier: BSD-3-Clause */
/* Creating and destroying a queue. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include <rte_malloc.h>

#include "common/eal_objects.h"
#include "common/errors.h"
#include "internal.h"
#include "payload.h"

/* Large messages in flight: one connection's worth and more, so that a stuck one leaves some. */
static uint32_t
send_buffers(const struct o2_conf *conf)
{
	return RTE_MAX(2 * conf->peer_credits, 64U);
}

size_t
queue_locked_bytes(const struct o2_conf *conf)
{
	size_t receives = conf->srq != 0 ? conf->srq : conn_receive_count(conf->peer_credits);

	return 2 * bounce_pool_bytes(conf->bounce_mb) +
	       (send_buffers(conf) + receives) * FAB_MESSAGE_MAX;
}

static void
init_lists(struct o2_queue *queue)
{
	STAILQ_INIT(&queue->done);
	STAILQ_INIT(&queue->free_requests);
	TAILQ_INIT(&queue->to_push);
	TAILQ_INIT(&queue->blocked);
	TAILQ_INIT(&queue->to_deliver);
	TAILQ_INIT(&queue->stalled);
	TAILQ_INIT(&queue->watched);
	TAILQ_INIT(&queue->closing);
	peer_init(&queue->nobody, O2_NID_ANY);
	/* No descriptor may take the fast path to it. */
	queue->nobody.waiting_bytes = queue->max_queued_bytes;
	queue->last_peer = &queue->nobody;
}

/* The large tables come from calloc(), whose pages cost nothing until the queue's lcore uses them.
 */
static bool
make_tables(struct o2_queue *queue)
{
	const struct o2_conf *conf = queue->ni->conf;
	int socket = queue->ni->dev->socket;

	queue->conns = calloc(conf->max_conns, sizeof(*queue->conns));
	queue->by_cookie = calloc(queue->setup.pool->size, sizeof(*queue->by_cookie));
	queue->requests = calloc(conf->responses, sizeof(*queue->requests));
	queue->peers = calloc(eal_nid_table_size(conf->max_peers), sizeof(*queue->peers));
	queue->peer_table = eal_nid_table_create(conf->max_peers, queue, socket);
	return queue->conns != NULL && queue->by_cookie != NULL && queue->requests != NULL &&
	       queue->peers != NULL && queue->peer_table != NULL &&
	       channel_init(&queue->channel, &queue->wakeup, queue->setup.control_wakeup, socket) ==
	               0;
}

static int
init_data_queue(struct o2_queue *queue, struct o2_error *error)
{
	const struct ni *ni = queue->ni;
	const struct o2_conf *conf = ni->conf;
	struct fab_cq_conf cq_conf = {
		.windows = ni->windows ? conf->windows : 0,
		.send_buffers = send_buffers(conf),
		.shared_receives = conf->srq,
	};
	int status;

	if (!make_tables(queue))
		return error_no_eal_memory(error, "a queue's tables");
	status = bounce_pool_init(&queue->bounce[false], ni->dev, conf->bounce_mb, 0, error);
	if (status == 0)
		status = bounce_pool_init(&queue->bounce[true], ni->dev, conf->bounce_mb,
		                          ni->windows ? 0 : FAB_MR_REMOTE_WRITE, error);
	if (status == 0)
		status = ni->dev->ops->cq_create(ni->dev, &cq_conf, &queue->cq, error);
	if (status != 0)
		return status;
	queue->polling = true;
	queue->next_keepalive_scan = conf->keepalive != 0 ? 0 : NEVER;
	lnet_encode_simple_ping(&queue->ping, ni->nid);
	return 0;
}

static int
init(struct o2_queue *queue, struct o2_error *error)
{
	const struct ni *ni = queue->ni;
	int status = 0;

	queue->inbox = eal_ring_create(queue->setup.pool->size, sizeof(void *), RING_F_SC_DEQ,
	                               ni->dev->socket);
	if (queue->inbox == NULL)
		return error_no_eal_memory(error, "a queue's ring");
	if (queue->setup.index < ni->conf->queues)
		status = init_data_queue(queue, error);
	if (status != 0)
		return status;
	status = wakeup_init(&queue->wakeup, ni_can_sleep(ni),
	                     queue->cq != NULL ? queue->cq->fd : -1);
	if (status != 0)
		return error_set(error, status, "cannot open a queue's descriptors: %s",
		                 strerror(-status));
	return 0;
}

int
queue_create(const struct queue_setup *setup, struct o2_queue **created, struct o2_error *error)
{
	const struct ni *ni = setup->ni;
	struct o2_queue *queue = eal_zalloc(sizeof(*queue), ni->dev->socket);

	if (queue == NULL)
		return error_no_eal_memory(error, "a queue");
	queue->setup = *setup;
	queue->ni = ni;
	queue->capture = ni->capture;
	queue->burst = *ni->dev->burst;
	if (queue->burst.send_copy == NULL)
		queue->burst.send_copy = payload_copy_plainly;
	queue->max_queued_bytes = ni->conf->max_queued_bytes;
	queue->conns_per_peer = ni->conf->conns_per_peer;
	queue->max_conns = ni->conf->max_conns;
	queue->next_keepalive_scan = NEVER;
	wakeup_init(&queue->wakeup, false, -1);
	init_lists(queue);

	int status = init(queue, error);

	if (status != 0) {
		queue_destroy(queue);
		return status;
	}
	*created = queue;
	return 0;
}

void
queue_destroy(struct o2_queue *queue)
{
	if (queue == NULL)
		return;

	struct fab_dev *dev = queue->ni->dev;

	wakeup_fini(&queue->wakeup);
	if (queue->cq != NULL)
		dev->ops->cq_destroy(queue->cq);
	bounce_pool_fini(&queue->bounce[false], dev);
	bounce_pool_fini(&queue->bounce[true], dev);
	feed_fini(&queue->feed);
	channel_fini(&queue->channel);
	rte_hash_free(queue->peer_table);
	free(queue->peers);
	free(queue->requests);
	free(queue->by_cookie);
	free(queue->conns);
	rte_free(queue->inbox);
	rte_free(queue);
}
