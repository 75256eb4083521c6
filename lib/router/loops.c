/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Finding routes that lead back to this router.
 *
 * An LNet header has no hop count, and a stream may repeat one header exactly, so no message shows
 * that it has been here before. The router's own messages do, by their source. So while it passes
 * messages from gateway to gateway, it pings one of their destinations every second. If that ping
 * comes back, the routes to that network form a loop, and such messages for it are dropped until
 * the pings stop coming back. The other routers of the loop need not be o2pmd's.
 */
#include "loops.h"

#include "lnet/ping.h"

#define PROBE_INTERVAL SECOND
#define LOOP_MEMORY (5 * PROBE_INTERVAL / 2)

/* Networks share a slot only if they are numbered far apart. They then share its probes. */
static struct loop_slot *
slot_of(struct o2_router *router, uint32_t net)
{
	return &router->loops[(net + (net >> 16) * 101) % LOOP_SLOTS];
}

static bool
is_ours(const struct o2_lnet_queue *lq, o2_nid_t nid)
{
	LNET_FOREACH_BIT(ni, lq->ports.held)
		if (lq->lnet->nis[ni].nid == nid)
			return true;
	return false;
}

static void
note_loop(struct router_queue *rq, struct loop_slot *slot, const struct o2_rx *rx)
{
	char destination[O2_NID_TEXT_SIZE], gateway[O2_NID_TEXT_SIZE];
	const uint64_t now = rq->lq->now;

	if (now >= slot->looping_until && log_allowed(&rq->log_limit, now))
		O2_LOG(lnet, ERR,
		       "the routes to %s form a loop, which comes back from %s: correct them",
		       o2_nid_format(transit_destination(rx), destination),
		       o2_nid_format(rx->via, gateway));
	slot->net = o2_nid_net(transit_destination(rx));
	slot->looping_until = now + LOOP_MEMORY;
}

bool
loop_suspected(struct router_queue *rq, const struct o2_rx *rx, const struct lnet_path *path)
{
	const uint32_t net = o2_nid_net(transit_destination(rx));
	struct loop_slot *slot = slot_of(rq->router, net);
	const uint64_t now = rq->lq->now;
	uint64_t due = slot->next_probe;

	if (unlikely(is_ours(rq->lq, rx->nid))) {
		note_loop(rq, slot, rx);
		return true;
	}
	if (unlikely(now >= due) &&
	    atomic_compare_exchange_strong(&slot->next_probe, &due, now + PROBE_INTERVAL))
		lnet_ping_over(
			rq->lq,
			&(struct lnet_pair){rq->lq->lnet->nis[path->ni].nid, path->nid, path->via},
			PROBE_INTERVAL / MILLISECOND);
	return now < slot->looping_until && slot->net == net;
}
