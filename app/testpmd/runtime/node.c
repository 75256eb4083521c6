/* SPDX-License-Identifier: BSD-3-Clause */
/* Opening and closing the node, and questions about it as a whole. */
#include "node.h"

#include <stdlib.h>
#include <string.h>

static uint32_t
number_option(const struct node *node, const char *name)
{
	char text[32] = "";

	o2_conf_get(o2_port_conf(node->port), name, text, sizeof(text));
	return strcmp(text, "on") == 0 ? 1 : strtoul(text, NULL, 10);
}

/* With client queues, the data queues only poll, and all traffic crosses the rings. */
struct o2_queue *
node_serving_queue(const struct node *node, unsigned int data_index)
{
	if (node->info->clients == 0)
		return o2_port_queue(node->port, data_index);
	return o2_port_client(node->port, data_index % node->info->clients);
}

int
node_open(struct node *node, const struct o2_conf *conf, struct o2_error *error)
{
	int ret = o2_port_open(conf, &node->port, error);

	if (ret < 0)
		return ret;
	node->info = o2_port_info(node->port);
	node->timeout = number_option(node, "timeout");
	node->ntx = number_option(node, "ntx");
	node->spin = number_option(node, "spin") != 0;
	node->ordered = number_option(node, "conns_per_peer") == 1;

	const struct o2_lnet_conf lnet_conf = {.main_queue = node_serving_queue(node, 0)};

	ret = o2_lnet_create(node->port, &lnet_conf, &node->lnet, error);
	if (ret < 0)
		return ret;
	return o2_selftest_create(node->lnet, NULL, &node->selftest, error);
}

void
node_close(struct node *node)
{
	o2_port_close(node->port);
	o2_selftest_free(node->selftest);
	o2_lnet_free(node->lnet);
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
	return o2_peer_get(node->port, node_next_hop(node, nid), info) == 0;
}

bool
node_wants(const struct node *node, o2_nid_t nid)
{
	const struct nids *wanted = node->wanted;

	for (uint32_t i = 0; wanted != NULL && i < wanted->count; i++)
		if (wanted->at[i] == nid)
			return true;
	return false;
}
