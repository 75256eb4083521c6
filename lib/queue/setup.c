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

/* Buffers for long SENDs: more than one connection can use, so that a stuck one leaves some. */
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
	STAILQ_INIT(&queue->free_responses);
	TAILQ_INIT(&queue->to_send);
	TAILQ_INIT(&queue->blocked);
	STAILQ_INIT(&queue->to_deliver);
	STAILQ_INIT(&queue->stalled);
	TAILQ_INIT(&queue->watched);
	TAILQ_INIT(&queue->closing);
	STAILQ_INIT(&queue->to_relay);
	peer_init(&queue->nobody, O2_NID_ANY, &queue->nobodys_traffic);
	peers_forget_recent(queue);
}

/* The large tables come from calloc(), whose pages cost nothing until they are used. */
static bool
make_tables(struct o2_queue *queue)
{
	const struct o2_conf *conf = queue->ni->conf;
	int socket = queue->ni->dev->socket;

	queue->conns = calloc(conf->max_conns, sizeof(*queue->conns));
	queue->awaited = calloc(queue->setup.group->pool.size, sizeof(*queue->awaited));
	queue->responses = calloc(conf->responses, sizeof(*queue->responses));
	queue->peers = calloc(eal_nid_table_size(conf->max_peers), sizeof(*queue->peers));
	queue->traffic = calloc(eal_nid_table_size(conf->max_peers), sizeof(*queue->traffic));
	queue->peer_table = eal_nid_table_create(conf->max_peers, queue, socket);
	return queue->conns != NULL && queue->awaited != NULL && queue->responses != NULL &&
	       queue->peers != NULL && queue->traffic != NULL && queue->peer_table != NULL &&
	       channel_init(&queue->channel, &queue->wakeup, queue->setup.control_wakeup, socket) ==
	               0;
}

static uint32_t
number_in_group(const struct o2_queue *queue)
{
	return queue->setup.position * queue->setup.group->queues_per_port + queue->setup.index;
}

void
queue_join_group(struct o2_queue *queue)
{
	queue->setup.group->queues[number_in_group(queue)] = queue;
}

void
queue_leave_group(struct o2_queue *queue)
{
	queue->setup.group->queues[number_in_group(queue)] = NULL;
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
	status =
		bounce_pool_init(&queue->bounce[BOUNCE_SOURCE], ni->dev, conf->bounce_mb, 0, error);
	if (status == 0)
		status = bounce_pool_init(&queue->bounce[BOUNCE_SINK], ni->dev, conf->bounce_mb,
		                          ni->windows ? 0 : FAB_MR_REMOTE_WRITE, error);
	if (status == 0)
		status = ni->dev->ops->cq_create(ni->dev, &cq_conf, &queue->cq, error);
	if (status != 0)
		return status;
	queue->polling = true;
	queue->max_conns = conf->max_conns;
	queue->descriptor_count = queue->setup.group->pool.size;
	queue->responses_left = conf->responses;
	queue->responses_share = conf->responses / 4;
	queue->instance = queue->setup.group->first_instance + number_in_group(queue);
	/* A late response for an earlier port at this position must match nothing. */
	queue->cookie_serial = (uint64_t)queue->setup.generation << 56;
	queue->next_keepalive_scan = conf->keepalive != 0 ? 0 : NEVER;
	lnet_encode_simple_ping(&queue->ping, ni->nid);
	return 0;
}

static int
init(struct o2_queue *queue, struct o2_error *error)
{
	const struct ni *ni = queue->ni;
	const struct queue_group *group = queue->setup.group;
	/* An inbox has room for every descriptor, and for every buffer that can be relayed. */
	uint32_t room = group->pool.size + PORT_GROUP_MAX * group->queues_per_port * RELAY_MAX;
	int status = 0;

	queue->inbox = eal_ring_create(room, sizeof(void *), RING_F_SC_DEQ, ni->dev->socket);
	if (queue->inbox == NULL)
		return error_no_eal_memory(error, "a queue's ring");
	if (queue->setup.index < ni->conf->queues)
		status = init_data_queue(queue, error);
	if (status != 0)
		return status;
	status = wakeup_init(&queue->wakeup, ni_can_sleep(ni),
	                     queue->cq != NULL ? queue->cq->fd : -1);
	if (status != 0)
		return error_set(error, status, "cannot open a queue's file descriptors: %s",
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
	queue->burst = *ni->dev->burst;
	if (queue->burst.send_copy == NULL)
		queue->burst.send_copy = payload_copy_plainly;
	queue->max_queued_bytes = ni->conf->max_queued_bytes;
	queue->conns_per_peer = ni->conf->conns_per_peer;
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

	if (queue->inbox != NULL)
		relay_return_all(queue);
	wakeup_fini(&queue->wakeup);
	if (queue->cq != NULL)
		dev->ops->cq_destroy(queue->cq);
	bounce_pool_fini(&queue->bounce[BOUNCE_SOURCE], dev);
	bounce_pool_fini(&queue->bounce[BOUNCE_SINK], dev);
	forward_fini(&queue->forward);
	channel_fini(&queue->channel);
	rte_hash_free(queue->peer_table);
	free(queue->traffic);
	free(queue->peers);
	free(queue->responses);
	free(queue->awaited);
	free(queue->conns);
	rte_free(queue->inbox);
	rte_free(queue);
}
