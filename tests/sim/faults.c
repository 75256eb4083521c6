/* SPDX-License-Identifier: BSD-3-Clause */
/* The misfortunes that strike one host during a run, and their undoing. */
#include <errno.h>

#include "run.h"

static struct sim_qp *
any_qp(struct node *node)
{
	struct sim_dev *dev = node->client.dev;
	struct sim_qp *qp = TAILQ_FIRST(&dev->qps);

	for (uint64_t skip = sim_between(node_clock(node), 0, dev->census.qps); skip > 1; skip--)
		qp = TAILQ_NEXT(qp, entry);
	return qp;
}

static void
break_qp(struct run *run, unsigned int host)
{
	struct sim_qp *qp = any_qp(run->nodes[host]);

	if (qp == NULL)
		return;
	if (host < run->ports && sim_chance(run->clock, 100))
		sim_cq_fail(&qp->cq->fab);
	else
		sim_qp_fail(qp, -ECONNRESET);
}

static void
stray_event(struct run *run, unsigned int host)
{
	struct sim_qp *qp = any_qp(run->nodes[host]);

	if (qp != NULL && qp->state < SIM_QP_DESTROYED)
		sim_inject_event(&qp->ep->fab, PICK(run->clock, FAB_EV_RESOLVED, FAB_EV_REJECTED,
		                                    FAB_EV_UNREACHABLE, FAB_EV_DISCONNECTED));
}

static void
partition(struct run *run, unsigned int host)
{
	struct node *node = run->nodes[host];

	node_traits(node)->island ^= 1;
	NOTE(node, "FAULT on island %ld", node_traits(node)->island, 0, 0);
}

static void
flip_link(struct run *run, unsigned int host)
{
	struct sim_host *machine = run->nodes[host]->client.host;

	sim_host_set_link(machine, !machine->link_up);
}

static void
flip_device(struct run *run, unsigned int host)
{
	struct sim_host *machine = run->nodes[host]->client.host;

	if (host < run->ports)
		sim_host_set_present(machine, !machine->present);
}

static void
freeze(struct run *run, unsigned int host)
{
	node_freeze(run->nodes[host], sim_spread(run->clock, 30000) * MILLISECOND);
}

static void
starve(struct run *run, unsigned int host)
{
	if (host >= run->ports)
		return;
	NOTE(run->nodes[host], "FAULT no room", 0, 0, 0);
	node_traits(run->nodes[host])->full_until =
		run->clock->now + sim_spread(run->clock, 3000) * MILLISECOND;
}

static void
limit_qps(struct run *run, unsigned int host)
{
	node_traits(run->nodes[host])->max_qps = sim_between(run->clock, 0, 3);
}

static void
crash(struct run *run, unsigned int host)
{
	node_crash(run->nodes[host], sim_chance(run->clock, 500));
}

static void
stop(struct run *run, unsigned int host)
{
	node_stop(run->nodes[host]);
}

static void
drop_peer(struct run *run, unsigned int host)
{
	struct node *node = run->nodes[host];
	o2_nid_t peer =
		run->nodes[(host + sim_between(run->clock, 1, run->hosts - 1)) % run->hosts]->nid;
	bool delete = sim_chance(run->clock, 500);

	if (node->port == NULL)
		return;
	NOTE(node, delete ? "delete %08lx" : "disconnect %08lx", o2_nid_addr(peer), 0, 0);
	(delete ? o2_peer_delete : o2_peer_disconnect)(node->port, peer);
	node_rouse(node);
}

/* A host whose node has ended starts another, once the old one has let go of the device. */
static void
revive(struct run *run, unsigned int host)
{
	struct node *node = run->nodes[host];

	if (node->state != NODE_RUNNING && node->client.host->dev == NULL) {
		sim_host_set_present(node->client.host, true);
		cast_node(run, host, node->nid);
	}
}

static void
heal_host(struct run *run, unsigned int host)
{
	struct node *node = run->nodes[host];

	NOTE(node, "healed", 0, 0, 0);
	node_traits(node)->island = 0;
	node_traits(node)->max_qps = 0;
	sim_host_set_link(node->client.host, true);
	sim_host_set_present(node->client.host, true);
}

void
faults_strike(struct run *run)
{
	static void (*const faults[])(struct run *, unsigned int) = {
		break_qp,  break_qp,  break_qp,  stray_event, partition, flip_link,
		freeze,    starve,    limit_qps, flip_device, crash,     stop,
		drop_peer, drop_peer, heal_host, heal_host,   heal_host, heal_host,
	};
	unsigned int host = sim_between(run->clock, 0, run->hosts - 1);

	if (run->nodes[host]->state == NODE_RUNNING)
		faults[sim_between(run->clock, 0, RTE_DIM(faults) - 1)](run, host);
	for (host = 0; host < run->hosts; host++)
		if (sim_chance(run->clock, 500))
			revive(run, host);
}

void
faults_heal(struct run *run)
{
	struct sim_faults *faults = &run->world->net.faults;

	*faults = (struct sim_faults){.latency = faults->latency, .retry_time = faults->retry_time};
	for (unsigned int host = 0; host < run->hosts; host++) {
		heal_host(run, host);
		while (run->nodes[host]->state != NODE_RUNNING) {
			world_run(run->world, 100 * MILLISECOND);
			revive(run, host);
		}
	}
	for (unsigned int host = 0; host < run->hosts; host++) {
		struct node *node = run->nodes[host];

		node->habits = (struct habits){.varied = true};
		app_release_held(node);
		if (node_frozen(node))
			world_run(run->world, node->frozen_until - run->clock->now);
	}
}
