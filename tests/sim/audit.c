/* SPDX-License-Identifier: BSD-3-Clause */
/* What can be seen from the wire and the device: credits, overruns, keys, dead dials, leaks. */
#include <stdlib.h>

#include "config/conf.h"
#include "kernel.h"
#include "wire/pack.h"

/* What a QP has posted that the other end has not yet polled. */
enum tally {
	CREDITS_SPENT,
	CREDITS_RETURNED,
	NOOPS,
};

/* The receive buffers that the protocol sets aside for NOOPs. */
#define SPARE_BUFFERS 2

static void
count_message(struct sim_qp *sender, const void *message, uint32_t length, int sign)
{
	const struct pack_header *header = message;

	if (length < sizeof(*header))
		return;
	sender->tally[CREDITS_RETURNED] += sign * header->credits;
	switch (header->type) {
	case O2IB_IMMEDIATE:
	case O2IB_PUT_REQ:
	case O2IB_GET_REQ:
	case PACK_REQUESTS:
	case PACK_RESPONSES:
		sender->tally[CREDITS_SPENT] += sign;
		break;
	case O2IB_NOOP:
		sender->tally[NOOPS] += sign;
		break;
	default:
		break;
	}
}

static void
posted(struct sim_qp *qp, const void *message, uint32_t length)
{
	count_message(qp, message, length, 1);
}

static void
polled(struct sim_qp *sender, const void *message, uint32_t length)
{
	count_message(sender, message, length, -1);
}

/*
 * NOOPs need no credit, so the protocol itself lets them pile up at a peer that does not poll, or
 * that has not heard that the connection is established.
 */
static void
overran(struct sim_qp *sender)
{
	struct world *world = dev_node(sender->dev)->world;
	bool unaware = (sim_qp_peer(sender)->ep->told & 1U << FAB_EV_ESTABLISHED) == 0;

	REQUIRE(world, world->misbehaving || unaware || sender->tally[NOOPS] > SPARE_BUFFERS,
	        "c%u: %08x overran its peer's receive buffers", sender->link->serial,
	        sender->dev->host->addr);
}

static void
denied(struct sim_qp *sender)
{
	struct world *world = dev_node(sender->dev)->world;

	REQUIRE(world, world->misbehaving, "c%u: %08x wrote with a dead key, or out of bounds",
	        sender->link->serial, sender->dev->host->addr);
}

static bool
within(const void *start, size_t length, const void *outer, size_t outer_length)
{
	uintptr_t offset = (uintptr_t)start - (uintptr_t)outer;

	return offset < outer_length && length <= outer_length - offset;
}

static void
bound(struct sim_qp *qp, const void *sink, uint32_t length)
{
	struct node *node = dev_node(qp->dev);
	const struct job *job;

	TAILQ_FOREACH(job, &node->jobs, entry) {
		const struct buffer *buffer = job->buffer;
		bool offered = false;

		if (!within(sink, 1, buffer->block, buffer->size))
			continue;
		for (unsigned int i = 0; i <= buffer->frags; i++)
			offered |= within(sink, length, buffer->iov[i].iov_base,
			                  buffer->iov[i].iov_len);
		REQUIRE(node->world, job->sink && offered,
		        "guarantee 5: message %u has a key to more than its sink",
		        job->message->id);
	}
}

static void
dialling(struct sim_dev *dev, uint32_t addr)
{
	const struct node *node = dev_node(dev);
	const struct sim_qp *qp;
	uint32_t dead = 0;

	if (node->port == NULL || node->world->timed)
		return;
	TAILQ_FOREACH(qp, &dev->qps, entry)
		dead += qp->rejected && qp->link->hosts[1]->addr == addr;
	REQUIRE(node->world, dead < o2_port_conf(node->port)->conns_per_peer,
	        "%08x redials %08x before its rejected attempt is freed", dev->host->addr, addr);
}

const struct sim_observer audit_observer = {dialling, posted, polled, overran, bound, denied};

static bool
credits_of(const struct sim_qp *qp, struct port_credits *credits)
{
	if (qp == NULL || qp->state != SIM_QP_ATTACHED || qp->failed)
		return false;

	const struct node *node = dev_node(qp->dev);

	if (node->kernel != NULL)
		return kernel_credits_of(node->kernel, qp->fab.tag, credits) && credits->open;
	return port_credits_of(node->port, qp->fab.tag, credits) && credits->open;
}

/* Each of a sender's credits is in exactly one of five places. */
static void
check_credits(struct world *world, const struct sim_qp *sender, const struct port_credits *ours,
              const struct port_credits *theirs)
{
	int outward = sender->tally[CREDITS_SPENT];
	int homeward = sim_qp_peer(sender)->tally[CREDITS_RETURNED];

	REQUIRE(world, ours->depth == theirs->depth, "c%u: the ends have depths %u and %u",
	        sender->link->serial, ours->depth, theirs->depth);
	REQUIRE(world,
	        ours->send + outward + theirs->withheld + theirs->owed + homeward == ours->depth,
	        "c%u: the credits of %08x are not conserved: %u in hand, %d outward, %u withheld, "
	        "%u owed and %d homeward, at depth %u",
	        sender->link->serial, sender->dev->host->addr, ours->send, outward,
	        theirs->withheld, theirs->owed, homeward, ours->depth);
}

void
audit_node(struct node *node)
{
	const char *fault = port_audit(node->port);
	const struct sim_qp *qp;

	REQUIRE(node->world, fault == NULL, "the accounts of %08x: %s", o2_nid_addr(node->nid),
	        fault);
	TAILQ_FOREACH(qp, &node->client.dev->qps, entry) {
		struct port_credits ours, theirs;

		if (node->world->misbehaving || !credits_of(qp, &ours) ||
		    !credits_of(sim_qp_peer(qp), &theirs))
			continue;
		check_credits(node->world, qp, &ours, &theirs);
		check_credits(node->world, sim_qp_peer(qp), &theirs, &ours);
	}
}

static unsigned int
count_orphans(const struct node *node, const struct node *other)
{
	const struct sim_qp *qp;
	unsigned int count = 0;

	TAILQ_FOREACH(qp, &node->client.dev->qps, entry) {
		const struct sim_qp *peer = sim_qp_peer(qp);

		count += qp->link->hosts[!qp->side] == other->client.host &&
		         (peer == NULL || peer->failed || qp->failed);
	}
	return count;
}

unsigned int
audit_half_dead(const struct node *a, const struct node *b)
{
	return count_orphans(a, b) + count_orphans(b, a);
}

static void
check_descriptors(struct node *node)
{
	uint32_t ntx = o2_port_conf(node->port)->ntx;
	struct o2_tx **txs = sim_alloc(node_clock(node), ntx * sizeof(*txs));

	REQUIRE(node->world, o2_tx_alloc(node->port, txs, ntx) == 0, "%08x leaks descriptors",
	        o2_nid_addr(node->nid));
	o2_tx_free(node->port, txs, ntx);
	sim_free(node_clock(node), txs);
}

void
audit_idle(struct node *node)
{
	const struct sim_census *census = &node->client.dev->census;
	struct o2_peer_info info;
	uint32_t cursor = 0, conns = 0, up = 0;

	while (o2_peer_list(node->port, &cursor, &info, 1) == 1) {
		conns += info.conns;
		up += info.state == O2_PEER_UP;
		REQUIRE(node->world,
		        info.dead_dials == 0 &&
		                info.state == (info.conns != 0 ? O2_PEER_UP : O2_PEER_DOWN),
		        "%08x never comes to rest over %08x", o2_nid_addr(node->nid),
		        o2_nid_addr(info.nid));
	}
	REQUIRE(node->world,
	        node->events[O2_EVENT_PEER_UP] - node->events[O2_EVENT_PEER_DOWN] == up,
	        "the events of %08x disagree with its peer table", o2_nid_addr(node->nid));
	REQUIRE(node->world,
	        census->eps == conns && census->qps == conns && census->windows == 0 &&
	                census->buffers == 0,
	        "%08x is idle with %u connections, and holds %u endpoints, %u QPs, %u windows and "
	        "%u receive buffers",
	        o2_nid_addr(node->nid), conns, census->eps, census->qps, census->windows,
	        census->buffers);
	check_descriptors(node);
	audit_node(node);
}
