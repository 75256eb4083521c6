/* SPDX-License-Identifier: BSD-3-Clause */
/* Making and freeing a node. */
#include "create.h"

#include "common/errors.h"
#include "config/peers.h"
#include "config/routes.h"
#include "config/udsp.h"
#include "dest.h"
#include "ni.h"
#include "ping.h"
#include "portal.h"
#include "ports.h"
#include "route.h"
#include "service.h"
#include "telemetry.h"
#include "upkeep.h"

#define MAX_RECORDS (1U << 24)

/* Check the caller's choices, and fill in the defaults. */
static int
complete_conf(struct o2_lnet *lnet, struct o2_error *error)
{
	struct o2_lnet_conf *conf = &lnet->conf;

	if (!lnet_is_zero(conf->reserved, sizeof(conf->reserved)) ||
	    (conf->flags & ~O2_LNET_CONTROL_THREAD))
		return error_set(error, -EINVAL,
		                 "o2_lnet_conf: reserved and unknown flags must be zero");
	if (conf->max_entries > MAX_RECORDS || conf->max_messages > MAX_RECORDS)
		return error_set(error, -EINVAL, "max_entries and max_messages are at most %u",
		                 MAX_RECORDS);
	if (conf->main_queue != NULL && o2_queue_port(conf->main_queue) != lnet->port)
		return error_set(error, -EINVAL, "main_queue belongs to another port");
	if (conf->main_queue != NULL)
		conf->main_index = o2_queue_index(conf->main_queue);
	if (conf->main_index >= lnet->options->queues + lnet->options->clients)
		return error_set(error, -EINVAL, "main_index is %u, but the node has %u queues",
		                 conf->main_index, lnet->options->queues + lnet->options->clients);
	conf->max_entries = conf->max_entries ?: 16384;
	conf->max_messages = conf->max_messages ?: 32768;
	if (conf->gateway_ping_ms == 0)
		conf->gateway_ping_ms = lnet->options->alive_router_check_interval * 1000;
	return 0;
}

static bool
init_queue(struct o2_lnet *lnet, unsigned int index)
{
	unsigned int data_queues = lnet->options->queues;
	struct o2_lnet_queue *lq = &lnet->queues[index];

	lq->lnet = lnet;
	lq->index = index;
	lq->queue = index < data_queues ? o2_port_queue(lnet->port, index)
	                                : o2_port_client(lnet->port, index - data_queues);
	lq->now = lnet_now(lnet);
	lq->runs_control = lq == lnet->main && !(lnet->conf.flags & O2_LNET_CONTROL_THREAD);
	STAILQ_INIT(&lq->waiting);
	return lnet_msgs_init(lq) && lnet_pings_init(lq) && lnet_dests_init(lq);
}

static int
allocate(struct o2_lnet *lnet, struct o2_error *error)
{
	unsigned int count = lnet->options->queues + lnet->options->clients;

	lnet->queues = aligned_alloc(RTE_CACHE_LINE_SIZE, count * sizeof(*lnet->queues));
	if (lnet->queues == NULL || !lnet_peers_init(lnet, lnet_peer_tend) ||
	    !lnet_routes_init(lnet, lnet_gateway_check))
		return error_set(error, -ENOMEM, "no memory for the LNet node");
	memset(lnet->queues, 0, count * sizeof(*lnet->queues));
	lnet->queue_count = count;
	lnet->main = &lnet->queues[lnet->conf.main_index];
	for (unsigned int i = 0; i < count; i++)
		if (!init_queue(lnet, i))
			return error_set(error, -ENOMEM, "no memory for the LNet node's queue %u",
			                 i);
	lnet_nis_init(lnet);
	return 0;
}

static int
open_siblings(struct o2_lnet *lnet, const struct port_origin *origins, struct o2_error *error)
{
	unsigned int count = o2_conf_ni_count(lnet->options);
	int rc = 0;

	if (count > 1 && !lnet->owns_ports)
		return error_set(error, -EINVAL,
		                 "the options name %u NIs and a port is one: use o2_lnet_open()",
		                 count);
	if (count > LNET_MAX_NIS)
		return error_set(error, -ENOSPC,
		                 "the options name %u NIs, and a node has at most %d", count,
		                 LNET_MAX_NIS);
	for (unsigned int i = 1; i < count && rc == 0; i++) {
		struct o2_conf *conf = o2_conf_for_ni(lnet->options, i);

		if (conf == NULL)
			return error_set(error, -ENOMEM, "no memory for the options of an NI");
		rc = lnet_ni_open(lnet, conf, origins != NULL ? &origins[i] : NULL, error);
		o2_conf_free(conf);
	}
	return rc;
}

static int
add_routes(struct o2_lnet *lnet, struct o2_error *error)
{
	const char *rest = lnet->options->routes;
	struct route_text text;
	int rc;

	while ((rc = routes_next(&rest, &text, error)) > 0) {
		struct o2_route route = {
			.gateway = text.gateway,
			.net = text.net,
			.priority = text.priority,
			.hops = text.hops,
		};

		rc = o2_route_add(lnet, &route, error);
		if (rc != 0)
			break;
	}
	return rc;
}

/* A site gives every node the same list of peers, so the entry for this node itself is skipped. */
static int
add_peers(struct o2_lnet *lnet, struct o2_error *error)
{
	const char *rest = lnet->options->peers;
	struct peer_text peer;
	int rc;

	while ((rc = peers_next(&rest, &peer, error)) > 0) {
		bool ours = false;

		for (uint32_t i = 0; i < peer.nid_count; i++)
			ours |= lnet_ni_index(lnet, peer.nids[i]) >= 0;
		rc = ours ? 0
		          : o2_lnet_peer_add(lnet, peer.nids, peer.nid_count, peer.multi_rail,
		                             error);
		if (rc != 0)
			break;
	}
	return rc;
}

static int
assemble(struct o2_lnet *lnet, const struct port_origin *origins, struct o2_error *error)
{
	int rc = complete_conf(lnet, error) ?: allocate(lnet, error);

	rc = rc ?: open_siblings(lnet, origins, error);
	if (rc == 0 && lnet->multi_rail)
		rc = o2_lnet_set_udsp(lnet, lnet->options->udsp, error) ?: add_peers(lnet, error);
	rc = rc ?: add_routes(lnet, error);
	if (rc == 0 && !lnet_reserve_descriptors(lnet))
		rc = error_set(error, -ENOBUFS,
		               "LNet needs two descriptors for each queue; raise ntx");
	for (unsigned int i = 0; rc == 0 && i < lnet->queue_count; i++)
		lnet_queue_update(&lnet->queues[i]);
	return rc;
}

static int
create(struct o2_port *port, const struct o2_lnet_conf *conf, bool owns_ports,
       const struct port_origin *origins, struct o2_lnet **made, struct o2_error *error)
{
	struct o2_lnet *lnet;
	int rc;

	if (port_claim(port) != 0)
		return error_set(error, -EEXIST, "the port belongs to an LNet node already");
	lnet = aligned_alloc(RTE_CACHE_LINE_SIZE, sizeof(*lnet));
	if (lnet == NULL) {
		port_unclaim(port);
		return error_set(error, -ENOMEM, "no memory for the LNet node");
	}
	memset(lnet, 0, sizeof(*lnet));
	pthread_mutex_init(&lnet->lock, NULL);
	lnet->port = port;
	lnet->nid = o2_port_info(port)->nid;
	lnet->options = o2_port_conf(port);
	lnet->multi_rail = conf_is_multi_rail(lnet->options);
	lnet->direct = !lnet->multi_rail;
	lnet->owns_ports = owns_ports;
	lnet->upkeep_due = NEVER;
	if (conf != NULL)
		lnet->conf = *conf;
	rc = assemble(lnet, origins, error);
	if (rc != 0) {
		port_unclaim(port);
		o2_lnet_free(lnet);
		return rc;
	}
	lnet_telemetry_add(lnet, port);
	*made = lnet;
	return 0;
}

int
o2_lnet_create(struct o2_port *port, const struct o2_lnet_conf *conf, struct o2_lnet **lnet,
               struct o2_error *error)
{
	return create(port, conf, false, NULL, lnet, error);
}

int
lnet_open_from(const struct o2_conf *conf, const struct o2_lnet_conf *lnet_conf,
               const struct port_origin *origins, struct o2_lnet **lnet, struct o2_error *error)
{
	struct o2_port *port;
	int rc = origins != NULL ? port_open_from(conf, origins, &port, error)
	                         : o2_port_open(conf, &port, error);

	if (rc != 0)
		return rc;
	rc = create(port, lnet_conf, true, origins, lnet, error);
	if (rc != 0)
		o2_port_close(port);
	return rc;
}

int
o2_lnet_open(const struct o2_conf *conf, const struct o2_lnet_conf *lnet_conf,
             struct o2_lnet **lnet, struct o2_error *error)
{
	return lnet_open_from(conf, lnet_conf, NULL, lnet, error);
}

void
o2_lnet_close(struct o2_lnet *lnet)
{
	if (lnet == NULL)
		return;
	o2_lnet_stop(lnet);
	/* This closes the other ports too. */
	o2_port_close(lnet->port);
	o2_lnet_free(lnet);
}

void
o2_lnet_free(struct o2_lnet *lnet)
{
	if (lnet == NULL)
		return;
	lnet_telemetry_remove(lnet);
	lnet_services_close(lnet);
	for (unsigned int i = 0; i < lnet->queue_count; i++) {
		struct o2_lnet_queue *lq = &lnet->queues[i];

		lnet_portals_free(lq->portals);
		lnet_dests_fini(lq);
		lnet_slab_fini(&lq->pings);
		lnet_msgs_fini(lq);
	}
	free(lnet->queues);
	lnet_routes_fini(lnet);
	lnet_peers_fini(lnet);
	udsp_free(lnet->udsp);
	pthread_mutex_destroy(&lnet->lock);
	free(lnet);
}

struct o2_port *
o2_lnet_port(const struct o2_lnet *lnet)
{
	return lnet->port;
}

struct o2_lnet_queue *
o2_lnet_queue(const struct o2_lnet *lnet, const struct o2_queue *queue)
{
	return &lnet->queues[o2_queue_index(queue)];
}

struct o2_lnet_queue *
o2_lnet_queue_at(const struct o2_lnet *lnet, unsigned int index)
{
	return index < lnet->queue_count ? &lnet->queues[index] : NULL;
}

void
o2_lnet_stats(const struct o2_lnet *lnet, struct o2_lnet_stats *stats)
{
	memset(stats, 0, sizeof(*stats));
	for (unsigned int i = 0; i < lnet->queue_count; i++)
		lnet_sum_counters(stats, &lnet->queues[i].stats, sizeof(*stats));
}
