/* SPDX-License-Identifier: BSD-3-Clause */
/* Opening and closing the node, and questions about it as a whole. */
#include "node.h"

#include <string.h>

#include "common/program.h"

struct o2_queue *
port_queue_at(const struct o2_port *port, unsigned int index)
{
	unsigned int queues = o2_port_info(port)->queues;

	return index < queues ? o2_port_queue(port, index) : o2_port_client(port, index - queues);
}

/* With client queues, the data queues only poll, and all traffic crosses the rings. */
unsigned int
node_serving_index(const struct node *node, unsigned int data_index)
{
	return node->info->clients == 0 ? data_index
	                                : node->info->queues + data_index % node->info->clients;
}

static int
forward_to_clients(const struct node *node, struct o2_port *port, struct o2_error *error)
{
	for (unsigned int i = 0; i < node->info->queues && node->info->clients > 0; i++) {
		int ret = o2_queue_forward(o2_port_queue(port, i),
		                           port_queue_at(port, node_serving_index(node, i)));

		if (ret < 0)
			return explain(error, ret, "cannot connect the queues: %s", strerror(-ret));
	}
	return 0;
}

int
node_open(struct node *node, const struct o2_conf *conf, struct o2_error *error)
{
	int64_t queues = 0, clients = 0, conns_per_peer = 0;
	struct o2_ni_info nis[O2_MAX_NIS];

	o2_conf_get_number(conf, "queues", &queues);
	o2_conf_get_number(conf, "clients", &clients);
	o2_conf_get_number(conf, "conns_per_peer", &conns_per_peer);
	o2_conf_get_number(conf, "timeout", &node->timeout);
	o2_conf_get_number(conf, "ntx", &node->ntx);
	o2_conf_get_switch(conf, "multi_rail", &node->multi_rail);

	const struct o2_lnet_conf lnet_conf = {
		.flags = node->control_lcore ? O2_LNET_CONTROL_THREAD : 0,
		.main_index = clients > 0 ? queues : 0,
	};
	int ret = o2_lnet_open(conf, &lnet_conf, &node->lnet, error);

	if (ret < 0)
		return ret;
	node->port = o2_lnet_port(node->lnet);
	node->info = o2_port_info(node->port);
	node->port_count = o2_lnet_ni_list(node->lnet, nis, RTE_DIM(nis));
	node->multi_rail |= node->port_count > 1;
	node->ordered = conns_per_peer == 1 && !node->multi_rail;
	for (uint32_t i = 0; i < node->port_count && ret == 0; i++) {
		node->ports[i] = o2_lnet_ni_port(node->lnet, nis[i].nid);
		ret = forward_to_clients(node, node->ports[i], error);
	}
	if (ret == 0)
		ret = o2_selftest_create(node->lnet, NULL, &node->selftest, error);
	return ret < 0 ? ret : o2_rpc_create(node->lnet, NULL, &node->rpc, error);
}

void
node_close(struct node *node)
{
	o2_lnet_close(node->lnet);
	o2_selftest_free(node->selftest);
}

o2_nid_t
node_via(const struct node *node, o2_nid_t nid)
{
	o2_nid_t via;

	return o2_route_lookup(node->lnet, nid, &via) == 0 ? via : 0;
}

o2_nid_t
node_next_hop(const struct node *node, o2_nid_t nid)
{
	o2_nid_t via = node_via(node, nid);

	return via != 0 ? via : nid;
}

bool
node_peer_info(const struct node *node, o2_nid_t nid, struct o2_peer_info *info)
{
	o2_nid_t hop = node_next_hop(node, nid);
	bool found = false;

	for (uint32_t i = 0; i < node->port_count && !(found && info->state == O2_PEER_UP); i++)
		found |= o2_peer_get(node->ports[i], hop, info) == 0;
	return found;
}

void
node_delete_peer(const struct node *node, o2_nid_t nid)
{
	struct o2_lnet_peer peer;

	if (o2_lnet_peer_get(node->lnet, node_next_hop(node, nid), &peer) < 0 || peer.count == 0)
		peer = (struct o2_lnet_peer){.count = 1, .nis[0].nid = node_next_hop(node, nid)};
	for (uint32_t i = 0; i < node->port_count; i++)
		for (uint32_t ni = 0; ni < peer.count; ni++)
			o2_peer_delete(node->ports[i], peer.nis[ni].nid);
}

bool
node_same_peer(const struct node *node, o2_nid_t a, o2_nid_t b)
{
	return a == b || o2_lnet_primary(node->lnet, a) == o2_lnet_primary(node->lnet, b);
}

bool
node_wants(const struct node *node, o2_nid_t nid)
{
	const struct nids *wanted = node->wanted;

	for (uint32_t i = 0; wanted != NULL && i < wanted->count; i++)
		if (node_same_peer(node, wanted->at[i], nid))
			return true;
	return false;
}

json_t *
node_add_counters(const struct node *node, json_t *counters)
{
	for (uint32_t i = 0; i < node->port_count; i++)
		add_port_counters(counters, node->ports[i]);
	return counters;
}
