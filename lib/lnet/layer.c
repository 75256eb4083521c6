/* SPDX-License-Identifier: BSD-3-Clause */
/* Creating and driving the LNet layer. */
#include "layer.h"

#include <errno.h>
#include <limits.h>
#include <string.h>

#include <rte_ring.h>

#include "common/errors.h"

#define INBOX_SIZE 4096
#define MAX_RECORDS (1U << 24)

void
lnet_sum_counters(void *sum, const void *part, size_t size)
{
	for (size_t i = 0; i < size / sizeof(uint64_t); i++)
		((uint64_t *)sum)[i] +=
			__atomic_load_n((const uint64_t *)part + i, __ATOMIC_RELAXED);
}

bool
lnet_is_zero(const void *reserved, size_t size)
{
	uint8_t any = 0;

	for (size_t i = 0; i < size; i++)
		any |= ((const uint8_t *)reserved)[i];
	return any == 0;
}

static int
settle_conf(struct o2_lnet_conf *conf, struct o2_port *port, struct o2_error *error)
{
	if (!lnet_is_zero(conf->reserved, sizeof(conf->reserved)))
		return error_set(error, -EINVAL, "o2_lnet_conf: reserved must be zero");
	if (conf->max_entries > MAX_RECORDS || conf->max_messages > MAX_RECORDS)
		return error_set(error, -EINVAL, "max_entries and max_messages are at most %u",
		                 MAX_RECORDS);
	if (conf->main_queue != NULL && o2_queue_port(conf->main_queue) != port)
		return error_set(error, -EINVAL, "main_queue belongs to another port");
	conf->main_queue = conf->main_queue ?: o2_port_queue(port, 0);
	conf->max_entries = conf->max_entries ?: 16384;
	conf->max_messages = conf->max_messages ?: 32768;
	conf->gateway_ping_ms = conf->gateway_ping_ms ?: 60000;
	return 0;
}

static bool
init_queue(struct o2_lnet *lnet, unsigned int index)
{
	unsigned int data_queues = o2_port_info(lnet->port)->queues;
	struct o2_lnet_queue *lq = &lnet->queues[index];

	lq->lnet = lnet;
	lq->index = index;
	lq->queue = index < data_queues ? o2_port_queue(lnet->port, index)
	                                : o2_port_client(lnet->port, index - data_queues);
	TAILQ_INIT(&lq->outbox);
	STAILQ_INIT(&lq->waiting);
	/* On plain memory, since ring names and memzones are limited per process. */
	lq->inbox = aligned_alloc(RTE_CACHE_LINE_SIZE, rte_ring_get_memsize(INBOX_SIZE));
	return lq->inbox != NULL &&
	       rte_ring_init(lq->inbox, "o2_lnet", INBOX_SIZE, RING_F_SC_DEQ) == 0 &&
	       lnet_slab_init(&lq->msgs, lnet->conf.max_messages, sizeof(struct lnet_msg)) &&
	       lnet_pings_init(lq);
}

static int
init_layer(struct o2_lnet *lnet, struct o2_error *error)
{
	const struct o2_port_info *info = o2_port_info(lnet->port);
	unsigned int count = info->queues + info->clients;

	lnet->nid = info->nid;
	lnet->epoch = rte_get_timer_cycles();
	lnet->ns_per_cycle = (double)SECOND / rte_get_timer_hz();
	lnet->rails = lnet_rails_create();
	lnet->queues = aligned_alloc(RTE_CACHE_LINE_SIZE, count * sizeof(*lnet->queues));
	if (lnet->rails == NULL || lnet->queues == NULL)
		return error_set(error, -ENOMEM, "no memory for the LNet layer");
	memset(lnet->queues, 0, count * sizeof(*lnet->queues));
	lnet->queue_count = count;
	for (unsigned int i = 0; i < count; i++)
		if (!init_queue(lnet, i))
			return error_set(error, -ENOMEM, "no memory for LNet on queue %u", i);
	lnet->main = o2_lnet_queue(lnet, lnet->conf.main_queue);
	return lnet_routes_init(lnet, error);
}

int
o2_lnet_create(struct o2_port *port, const struct o2_lnet_conf *conf, struct o2_lnet **lnet,
               struct o2_error *error)
{
	struct o2_lnet *made = calloc(1, sizeof(*made));
	int rc;

	if (made == NULL)
		return error_set(error, -ENOMEM, "no memory for the LNet layer");
	made->port = port;
	if (conf != NULL)
		made->conf = *conf;
	rc = settle_conf(&made->conf, port, error) ?: init_layer(made, error);
	if (rc == 0 && !lnet_reserve_descriptors(made))
		rc = error_set(error, -ENOBUFS,
		               "LNet needs two descriptors for each queue; raise ntx");
	if (rc != 0) {
		o2_lnet_free(made);
		return rc;
	}
	*lnet = made;
	return 0;
}

void
o2_lnet_free(struct o2_lnet *lnet)
{
	if (lnet == NULL)
		return;
	for (unsigned int i = 0; i < lnet->queue_count; i++) {
		struct o2_lnet_queue *lq = &lnet->queues[i];

		lnet_portals_free(lq->portals);
		lnet_slab_fini(&lq->pings);
		lnet_slab_fini(&lq->msgs);
		free(lq->inbox);
	}
	free(lnet->queues);
	free(lnet->routes);
	free(lnet->rails);
	free(lnet);
}

struct o2_lnet_queue *
o2_lnet_queue(const struct o2_lnet *lnet, const struct o2_queue *queue)
{
	return &lnet->queues[o2_queue_index(queue)];
}

int
lnet_service_open(struct o2_lnet *lnet, unsigned int portal, const struct lnet_service *service)
{
	if (portal >= O2_PORTALS)
		return -EINVAL;
	if (lnet_portal_is_open(lnet, portal))
		return -EEXIST;
	lnet->services[portal] = *service;
	atomic_fetch_or_explicit(&lnet->open_portals, UINT64_C(1) << portal, memory_order_release);
	return 0;
}

unsigned int
o2_lnet_poll(struct o2_lnet_queue *lq)
{
	unsigned int work = 0;

	if (!rte_ring_empty(lq->inbox))
		work += lnet_read_inbox(lq);
	if (lq->next_timer != NULL)
		work += lnet_timers_run(lq);
	if (!STAILQ_EMPTY(&lq->waiting))
		work += lnet_flush_ops(lq);
	if (!TAILQ_EMPTY(&lq->outbox))
		work += lnet_flush_outbox(lq);
	lq->stalled = !STAILQ_EMPTY(&lq->waiting) || !TAILQ_EMPTY(&lq->outbox);
	return work;
}

unsigned int
o2_lnet_serve(struct o2_lnet_queue *lq)
{
	struct o2_rx rxs[LNET_BURST];
	struct o2_tx *txs[LNET_BURST];
	unsigned int received, done, left;

	done = o2_tx_done(lq->queue, txs, LNET_BURST);
	left = o2_lnet_take_done(lq, txs, done);
	if (left != 0)
		o2_tx_free(lq->lnet->port, txs, left);
	received = o2_rx_burst(lq->queue, rxs, RTE_MIN(o2_lnet_room(lq), (unsigned int)LNET_BURST));
	left = o2_lnet_take_rx(lq, rxs, received);
	if (left != 0) {
		o2_rx_drop(lq->queue, rxs, left);
		LNET_COUNT(lq->stats.dropped, left);
	}
	return done + received + o2_lnet_poll(lq);
}

int
o2_lnet_timeout(const struct o2_lnet_queue *lq)
{
	const struct lnet_timer *timer = lq->next_timer;
	uint64_t now;

	if (!rte_ring_empty(lq->inbox))
		return 0;
	/* Nothing signals that a descriptor, or room in a ring, has come free. */
	if (!STAILQ_EMPTY(&lq->waiting) || !TAILQ_EMPTY(&lq->outbox))
		return lq->stalled ? 1 : 0;
	if (timer == NULL)
		return -1;
	now = lnet_now(lq->lnet);
	/* Rounded down, so that a paced load is not late. */
	return timer->when <= now ? 0
	                          : RTE_MIN((timer->when - now) / MILLISECOND, (uint64_t)INT_MAX);
}

void
o2_lnet_stats(const struct o2_lnet *lnet, struct o2_lnet_stats *stats)
{
	memset(stats, 0, sizeof(*stats));
	for (unsigned int i = 0; i < lnet->queue_count; i++)
		lnet_sum_counters(stats, &lnet->queues[i].stats, sizeof(*stats));
}
