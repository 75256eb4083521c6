/* SPDX-License-Identifier: BSD-3-Clause */
/* A thread's hold on the node's ports, and the hooks through which a port's queue tells the node.
 */
#include "ports.h"

#include "learn.h"

static void
update_set(struct o2_lnet *lnet, struct lnet_port_set *set)
{
	set->version = lnet->ports_version;
	for (unsigned int i = 0; i < LNET_MAX_NIS; i++) {
		struct lnet_ni *ni = &lnet->nis[i];
		uint64_t bit = UINT64_C(1) << i;

		if (ni->phase == LNET_PORT_CLOSING) {
			set->leaving |= set->held & bit;
		} else if (ni->phase >= LNET_PORT_OPEN && !(set->held & bit)) {
			ni->holders++;
			set->held |= bit;
			set->ports[i] = ni->port;
		}
	}
}

void
lnet_ports_update(struct o2_lnet *lnet, struct lnet_port_set *set)
{
	lnet_lock(lnet);
	update_set(lnet, set);
	lnet_unlock(lnet);
}

void
lnet_ports_release(struct o2_lnet *lnet, struct lnet_port_set *set, uint64_t nis)
{
	lnet_lock(lnet);
	LNET_FOREACH_BIT(i, nis)
		if (--lnet->nis[i].holders == 0 && lnet->nis[i].phase == LNET_PORT_CLOSING)
			lnet_upkeep_by(lnet, &lnet->nis[i].removal, 0);
	lnet_unlock(lnet);
	set->held &= ~nis;
	set->leaving &= ~nis;
	set->stopped &= ~nis;
}

static void
connection_changed(void *arg, const struct queue_peer_event *event)
{
	const struct lnet_attachment *attachment = arg;
	struct o2_lnet *lnet = attachment->lq->lnet;

	lnet_lock(lnet);
	lnet_learn_connection(lnet, attachment->ni, event);
	lnet_unlock(lnet);
}

static void
attach(struct o2_lnet_queue *lq, uint32_t ni)
{
	const struct o2_lnet *lnet = lq->lnet;
	struct o2_port *port = lq->ports.ports[ni];
	unsigned int data_queues = lnet->options->queues;

	lq->queues[ni] = lq->index < data_queues ? o2_port_queue(port, lq->index)
	                                         : o2_port_client(port, lq->index - data_queues);
	lq->attachments[ni] = (struct lnet_attachment){lq, ni};

	struct queue_hooks *hooks = queue_hooks(lq->queues[ni]);

	hooks->rx_room = &lq->room;
	hooks->peer_changed = connection_changed;
	hooks->arg = &lq->attachments[ni];
	hooks->transit = lnet->forwards;
	if (lnet->multi_rail) {
		hooks->ping_data = lq->ping_data;
		hooks->ping_length = lnet->ping_length;
		hooks->any_responder = true;
	}
}

void
lnet_queue_update(struct o2_lnet_queue *lq)
{
	struct o2_lnet *lnet = lq->lnet;

	lnet_lock(lnet);
	update_set(lnet, &lq->ports);
	memcpy(lq->ping_data, lnet->ping_data, lnet->ping_length);
	LNET_FOREACH_BIT(ni, lq->ports.held)
		attach(lq, ni);
	lnet_unlock(lnet);
}
