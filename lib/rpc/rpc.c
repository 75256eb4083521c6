/* SPDX-License-Identifier: BSD-3-Clause */
/* Calls as a service of the node: creating and freeing them, and their part in a queue's step. */
#include <stdlib.h>

#include "common/errors.h"
#include "common/random.h"
#include "internal.h"
#include "telemetry.h"

static inline struct o2_rpc_queue *
queue_of(const struct o2_rpc *rpc, const struct o2_lnet_queue *lq)
{
	return &rpc->queues[lq->index];
}

static void
on_messages(void *arg, struct o2_lnet_queue *lq, struct o2_queue *queue, struct o2_rx *rxs,
            unsigned int count)
{
	struct o2_rpc_queue *rq = hook_enter(queue_of(arg, lq));
	unsigned int handled = 0; /* those that are to be released move to the front */

	for (const struct o2_rx *rx = rxs; rx != rxs + count; rx++) {
		if (unlikely(rx->portal == RPC_PORTAL_BULK)) {
			piece_receive(rq, queue, rx);
		} else if (unlikely(rx->data == NULL)) {
			message_fetch(rq, queue, rx);
		} else {
			message_receive(rq, queue, rx);
			if (unlikely(rx != &rxs[handled]))
				rxs[handled] = *rx;
			handled++;
		}
	}
	message_doorbell(rq);
	rq->arrival_client = NULL;
	o2_rx_release(queue, rxs, handled);
	rq->in_hook = false;
}

static void
on_event(void *arg, struct o2_lnet_queue *lq, const struct lnet_event *event)
{
	struct o2_rpc_queue *rq = hook_enter(queue_of(arg, lq));

	message_doorbell(rq);
	if (event->type == LNET_EVENT_PEER_DOWN || event->type == LNET_EVENT_PEER_NI_DOWN ||
	    event->type == LNET_EVENT_NI_DOWN || event->type == LNET_EVENT_NI_REMOVED ||
	    event->type == LNET_EVENT_LOST)
		sessions_note_failure(rq, event);
	rq->in_hook = false;
}

static bool
is_due(const struct o2_rpc_queue *rq, uint64_t now)
{
	return rq->has_work || rq->exchange.has_outgoing || jobs_have_arrived(&rq->exchange) ||
	       lnet_timers_next(&rq->timers) <= now ||
	       (lnet_stopping(rq->rpc->lnet) && !rq->stopped);
}

static __rte_noinline void
do_work(struct o2_rpc_queue *rq)
{
	struct lnet_timer *timer;
	struct session *session;

	if (lnet_stopping(rq->rpc->lnet) && !rq->stopped) {
		rq->stopped = true;
		sessions_stop(rq);
		clients_stop(rq);
	}
	if (jobs_have_arrived(&rq->exchange))
		jobs_run(&rq->exchange);
	while ((timer = lnet_timers_take(&rq->timers, rq->now)) != NULL)
		timer->expired(timer);
	calls_complete_ended(rq);
	while ((session = SLIST_FIRST(&rq->ready)) != NULL) {
		SLIST_REMOVE_HEAD(&rq->ready, ready_entry);
		session->is_ready = false;
		calls_send_waiting(session);
	}
	message_doorbell(rq);
	if (rq->exchange.has_outgoing)
		jobs_flush(&rq->exchange);
	rq->has_work = !TAILQ_EMPTY(&rq->ended) || !SLIST_EMPTY(&rq->ready);
}

static bool
has_uncollected(const struct o2_rpc_queue *rq)
{
	return !TAILQ_EMPTY(&rq->done) || !STAILQ_EMPTY(&rq->uncollected);
}

static unsigned int
on_poll(void *arg, struct o2_lnet_queue *lq)
{
	struct o2_rpc_queue *rq = queue_of(arg, lq);
	bool due = is_due(rq, lq->now);

	if (unlikely(due)) {
		do_work(hook_enter(rq));
		rq->in_hook = false;
	}
	message_doorbell(rq);
	return due || has_uncollected(rq);
}

static uint64_t
next_deadline(void *arg, const struct o2_lnet_queue *lq)
{
	const struct o2_rpc_queue *rq = queue_of(arg, lq);

	if (is_due(rq, 0) || has_uncollected(rq) || rq->needs_doorbell != NULL ||
	    rq->calls.flow != NULL || rq->replies.flow != NULL)
		return 0;
	return lnet_timers_next(&rq->timers);
}

static void
rpc_free(void *arg)
{
	struct o2_rpc *rpc = arg;

	rpc_telemetry_remove(rpc);
	for (unsigned int i = 0; i < rpc->queue_count; i++) {
		struct o2_rpc_queue *rq = &rpc->queues[i];

		sessions_free(rq);
		clients_free(rq);
		lnet_slab_fini(&rq->requests);
		exchange_fini(&rq->exchange);
		free(rq->figures);
	}
	free(rpc->queues);
	free(rpc);
}

static const struct lnet_service_ops service_ops = {
	.receive = on_messages,
	.poll = on_poll,
	.deadline = next_deadline,
	.event = on_event,
	.close = rpc_free,
};

static int
apply_defaults(struct o2_rpc *rpc, struct o2_error *error)
{
	struct o2_rpc_conf *conf = &rpc->conf;
	int64_t timeout = 0, bounce_mb = 0;

	if (!lnet_is_zero(conf->reserved, sizeof(conf->reserved)))
		return error_set(error, -EINVAL, "o2_rpc_conf: reserved must be zero");
	if (conf->slots > RPC_MAX_SLOTS)
		return error_set(error, -EINVAL, "o2_rpc_conf: slots is at most %u", RPC_MAX_SLOTS);
	if (conf->max_clients > RPC_MAX_CLIENTS)
		return error_set(error, -EINVAL, "o2_rpc_conf: max_clients is at most %u",
		                 RPC_MAX_CLIENTS);
	o2_conf_get_number(o2_port_conf(rpc->port), "timeout", &timeout);
	o2_conf_get_number(o2_port_conf(rpc->port), "bounce_mb", &bounce_mb);
	rpc->default_timeout = timeout * SECOND;
	rpc->lacks_bounce = bounce_mb == 0;
	conf->slots = conf->slots ?: 256;
	conf->max_requests = conf->max_requests ?: 4096;
	conf->max_clients = conf->max_clients ?: 65536;
	conf->memory_mb = conf->memory_mb ?: 64;
	conf->client_timeout_ms = conf->client_timeout_ms ?: timeout * 1000;
	conf->piece_timeout_ms = conf->piece_timeout_ms ?: timeout * 250;
	return 0;
}

static int
init_queue(struct o2_rpc *rpc, unsigned int index, struct o2_error *error)
{
	const struct o2_port_info *info = o2_port_info(rpc->port);
	struct o2_rpc_queue *rq = &rpc->queues[index];
	uint64_t seed = info->incarnation;

	rq->rpc = rpc;
	/* Everything that tells this life from another comes from the port's incarnation. */
	seed = random_next(&seed) ^ info->nid;
	rq->random = random_next(&seed) + ((uint64_t)index << 32);
	rq->next_serial = random_next(&rq->random);
	rq->next_bulk_address = random_next(&rq->random);
	rq->bytes_left = (int64_t)rpc->conf.memory_mb << 20;
	rq->next_worker = index;
	STAILQ_INIT(&rq->uncollected);
	TAILQ_INIT(&rq->ended);
	TAILQ_INIT(&rq->done);
	flow_init(&rq->strangers, &rq->unlimited, NULL);
	rq->figures = calloc(O2_RPC_SERVICES + 1, sizeof(*rq->figures));
	if (rq->figures == NULL ||
	    !exchange_init(&rq->exchange, o2_lnet_queue_at(rpc->lnet, index), index,
	                   rpc->queue_count) ||
	    !lnet_slab_init(&rq->requests, rpc->conf.max_requests, sizeof(struct request)))
		return error_set(error, -ENOMEM, "no memory for the calls of queue %u", index);
	return 0;
}

static int
init(struct o2_rpc *rpc, struct o2_error *error)
{
	const struct o2_port_info *info = o2_port_info(rpc->port);
	const uint64_t portals = UINT64_C(7) << RPC_PORTAL_MESSAGES;
	unsigned int count = info->queues + info->clients;
	int status = apply_defaults(rpc, error);

	if (status != 0)
		return status;
	rpc->queues = aligned_alloc(RTE_CACHE_LINE_SIZE, count * sizeof(*rpc->queues));
	if (rpc->queues == NULL)
		return error_set(error, -ENOMEM, "no memory for calls");
	memset(rpc->queues, 0, count * sizeof(*rpc->queues));
	rpc->queue_count = count;
	for (unsigned int i = 0; i < count && status == 0; i++)
		status = init_queue(rpc, i, error);
	if (status != 0)
		return status;
	status = lnet_service_add(rpc->lnet, &service_ops, rpc, portals, &(uint16_t){0});
	if (status != 0)
		return error_set(error, status, "calls need portals 61 to 63, and %s",
		                 status == -EEXIST ? "one is open already"
		                                   : "the node has too many services");
	return 0;
}

int
o2_rpc_create(struct o2_lnet *lnet, const struct o2_rpc_conf *conf, struct o2_rpc **rpc,
              struct o2_error *error)
{
	struct o2_rpc *made = calloc(1, sizeof(*made));

	if (made == NULL)
		return error_set(error, -ENOMEM, "no memory for calls");
	made->lnet = lnet;
	made->port = o2_lnet_port(lnet);
	made->nid = o2_port_info(made->port)->nid;
	if (conf != NULL)
		made->conf = *conf;

	int status = init(made, error);
	bool shown = false;

	if (status != 0) {
		rpc_free(made);
		return status;
	}
	o2_conf_get_switch(o2_port_conf(made->port), "telemetry", &shown);
	if (shown)
		rpc_telemetry_add(made);
	*rpc = made;
	return 0;
}

int
o2_rpc_serve(struct o2_rpc *rpc, unsigned int number, const struct o2_rpc_service *service,
             struct o2_error *error)
{
	const char *name = service->name ?: "";

	if (number >= O2_RPC_SERVICES)
		return error_set(error, -EINVAL, "a service's number must be below %u",
		                 O2_RPC_SERVICES);
	if ((service->flags & ~O2_RPC_SPREAD) != 0 ||
	    !lnet_is_zero(service->reserved, sizeof(service->reserved)))
		return error_set(error, -EINVAL,
		                 "o2_rpc_service: unknown flags, or reserved is set");
	if (strlen(name) >= SERVICE_NAME_SIZE)
		return error_set(error, -EINVAL, "a service's name has at most %u bytes",
		                 SERVICE_NAME_SIZE - 1);

	struct rpc_service *own = &rpc->services[number];

	if (atomic_load(&own->handler) != NULL)
		return error_set(error, -EEXIST, "service %u is offered already", number);
	own->arg = service->arg;
	own->spread = (service->flags & O2_RPC_SPREAD) != 0;
	memcpy(own->name, name, strlen(name) + 1);
	atomic_store(&own->handler, service->handler ?: request_keep_for_collection);
	return 0;
}

struct o2_lnet *
o2_rpc_lnet(const struct o2_rpc *rpc)
{
	return rpc->lnet;
}

struct o2_rpc_queue *
o2_rpc_queue(const struct o2_rpc *rpc, unsigned int index)
{
	return index < rpc->queue_count ? &rpc->queues[index] : NULL;
}

unsigned int
o2_rpc_queue_index(const struct o2_rpc_queue *rq)
{
	return rq->exchange.index;
}
