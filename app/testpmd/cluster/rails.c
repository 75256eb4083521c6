/* SPDX-License-Identifier: BSD-3-Clause */
/* For --pattern rails: learning all the NIDs of the peers. */
#include "rails.h"

#include "common/process.h"
#include "common/ticks.h"
#include "runtime/worker.h"

#define PING_MS 2000
#define PENDING 1

struct inquiry {
	struct worker *worker;
	o2_nid_t source, peer;
	struct nids *found;
	atomic_int status; /* PENDING, and then the ping's. */
};

static void
add_once(struct nids *nids, o2_nid_t nid)
{
	for (uint32_t i = 0; i < nids->count; i++)
		if (nids->at[i] == nid)
			return;
	if (nids->count < MAX_NODES)
		nids->at[nids->count++] = nid;
}

static void
on_answer(void *arg, int status, const struct o2_ping_info *info, uint64_t nanoseconds __rte_unused)
{
	struct inquiry *inquiry = arg;
	const struct node *node = inquiry->worker->node;

	for (uint32_t i = 0; status == 0 && i < info->count; i++)
		for (uint32_t p = 0; p < node->port_count; p++)
			if (o2_nid_net(info->nis[i].nid) ==
			    o2_nid_net(o2_port_info(node->ports[p])->nid))
				add_once(inquiry->found, info->nis[i].nid);
	inquiry->status = status;
}

static void
send_ping(void *arg)
{
	struct inquiry *inquiry = arg;
	int ret = o2_lnet_ping_from(inquiry->worker->lnet, inquiry->source, inquiry->peer, PING_MS,
	                            on_answer, inquiry);

	if (ret < 0)
		inquiry->status = ret;
}

/* Any one local rail may be the bad one, so try each. Returns whether the peer answered. */
static bool
inquire(struct node *node, o2_nid_t peer, struct nids *found)
{
	for (uint32_t p = 0; p < node->port_count; p++) {
		struct inquiry inquiry = {worker_for(node, peer), o2_port_info(node->ports[p])->nid,
		                          peer, found, PENDING};

		worker_run(inquiry.worker, send_ping, &inquiry);
		while (inquiry.status == PENDING)
			nap(0.001);
		if (inquiry.status == 0)
			return true;
	}
	return false;
}

struct nids
rails_of_peers(struct node *node, const struct nids *peers, double wait)
{
	struct nids found = {allocate(MAX_NODES, sizeof(o2_nid_t)), 0};
	uint64_t give_up_at = ticks_after(wait);

	for (uint32_t i = 0; i < peers->count; i++) {
		add_once(&found, peers->at[i]);
		while (!inquire(node, peers->at[i], &found) && ticks_now() < give_up_at &&
		       !interrupted())
			nap(0.25);
	}
	return found;
}
