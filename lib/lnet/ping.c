/* SPDX-License-Identifier: BSD-3-Clause */
/* Pinging other nodes: for the application, for upkeep, and to learn who sent a message. */
#include "ping.h"

#include "health.h"
#include "learn.h"
#include "paths.h"
#include "ports.h"

/* For each queue. The application's pings and those that peers provoke leave room for upkeep. */
#define MAX_PINGS 4096
#define MAX_UPKEEP_PINGS 1024

/* Held messages use up their sender's credits, which its answer may need, so they wait briefly. */
#define HOLD_TIME SECOND

bool
lnet_pings_init(struct o2_lnet_queue *lq)
{
	return lnet_slab_init(&lq->pings, MAX_PINGS + MAX_UPKEEP_PINGS, sizeof(struct lnet_ping));
}

/* The pings in flight on this queue, other than those of upkeep. */
static uint32_t
pings_in_flight(const struct o2_lnet_queue *lq)
{
	return lq->pings.used - (lq == lq->lnet->main ? lq->lnet->upkeep_pings : 0);
}

static void
completed(struct o2_lnet_queue *lq, struct lnet_op *op)
{
	struct lnet_ping *ping = container_of(op, struct lnet_ping, op);
	bool answered = op->args.status == 0 && op->args.op == O2_GET;
	struct o2_ping_info info;
	int status = answered ? o2_ping_decode(ping->data, op->args.actual, &info, NULL)
	                      : op->args.status;
	const struct o2_ping_info *answer = answered && status == 0 ? &info : NULL;

	if (op->args.status == 0) {
		lnet_lock(lq->lnet);
		if (answered)
			lnet_learn_nids(lq->lnet, &ping->pair, answer);
		lnet_health_credit(lq->lnet, &ping->pair);
		lnet_unlock(lq->lnet);
	}
	ping->ended(ping, status, answer);
	lnet_slab_put(&lq->pings, ping);
}

/* The caller has checked that there is room, and sets ended. */
static struct lnet_ping *
start_ping(struct o2_lnet_queue *lq, const struct lnet_pair *pair, uint32_t timeout_ms)
{
	struct lnet_ping *ping = lnet_slab_get(&lq->pings);

	ping->op = (struct lnet_op){
		.args.nid = pair->nid,
		.args.via = pair->via,
		.args.op = O2_GET,
		.args.portal = O2_PING_PORTAL,
		.args.match_bits = O2_PING_MATCH_BITS,
		.args.buf = ping->data,
		.args.length = sizeof(ping->data),
		.args.timeout_ms = timeout_ms,
		.source = pair->source,
		.done = completed,
	};
	ping->lq = lq;
	ping->pair = *pair;
	ping->started = lnet_now(lq->lnet);
	lnet_submit(lq, &ping->op);
	return ping;
}

static void
tell_application(struct lnet_ping *ping, int status, const struct o2_ping_info *info)
{
	ping->done(ping->arg, status, info, lnet_now(ping->lq->lnet) - ping->started);
}

static int
ping_for_application(struct o2_lnet_queue *lq, uint64_t sources, o2_nid_t nid, uint32_t timeout_ms,
                     o2_ping_fn *done, void *arg)
{
	const struct lnet_query query = {
		.nid = nid, .sources = sources, .socket = -1, .exact = true};
	struct lnet_pair pair;
	uint32_t begun;
	int rc;

	do {
		begun = lnet_read_begin(lq->lnet);
		rc = lnet_pair_choose(lq->lnet, &query, 0, &pair);
	} while (lnet_read_retry(lq->lnet, begun));
	if (rc < 0)
		return rc;
	if (pings_in_flight(lq) >= MAX_PINGS)
		return -ENOBUFS;
	if (lnet_ports_are_stale(lq->lnet, &lq->ports))
		lnet_queue_update(lq);

	struct lnet_ping *ping = start_ping(lq, &pair, timeout_ms);

	ping->ended = tell_application;
	ping->done = done;
	ping->arg = arg;
	lnet_flush_ops(lq);
	return 0;
}

int
o2_lnet_ping(struct o2_lnet_queue *lq, o2_nid_t nid, uint32_t timeout_ms, o2_ping_fn *done,
             void *arg)
{
	return ping_for_application(lq, UINT64_MAX, nid, timeout_ms, done, arg);
}

int
o2_lnet_ping_from(struct o2_lnet_queue *lq, o2_nid_t source, o2_nid_t nid, uint32_t timeout_ms,
                  o2_ping_fn *done, void *arg)
{
	int ni = lnet_ni_index(lq->lnet, source);

	if (ni < 0 || !lnet_ni_is_active(&lq->lnet->nis[ni]))
		return -ENOENT;
	return ping_for_application(lq, UINT64_C(1) << ni, nid, timeout_ms, done, arg);
}

static void
tell_nobody(struct lnet_ping *ping __rte_unused, int status __rte_unused,
            const struct o2_ping_info *info __rte_unused)
{
}

void
lnet_ping_over(struct o2_lnet_queue *lq, const struct lnet_pair *pair, uint32_t timeout_ms)
{
	if (pings_in_flight(lq) < MAX_PINGS)
		start_ping(lq, pair, timeout_ms)->ended = tell_nobody;
}

static void
end_upkeep_ping(struct lnet_ping *ping, int status, const struct o2_ping_info *info)
{
	struct o2_lnet *lnet = ping->lq->lnet;

	lnet_lock(lnet);
	lnet->upkeep_pings--;
	if (!lnet_stopping(lnet))
		ping->upkeep_ended(ping, status, info);
	lnet_unlock(lnet);
}

struct lnet_ping *
lnet_upkeep_ping(struct o2_lnet *lnet, const struct lnet_pair *pair, uint64_t timeout,
                 void (*ended)(struct lnet_ping *ping, int status, const struct o2_ping_info *info))
{
	if (lnet->upkeep_pings == MAX_UPKEEP_PINGS)
		return NULL;

	struct lnet_ping *ping = start_ping(lnet->main, pair, timeout / MILLISECOND);

	lnet->upkeep_pings++;
	ping->ended = end_upkeep_ping;
	ping->upkeep_ended = ended;
	ping->subject = pair->nid;
	return ping;
}

void
lnet_ping_make_push(struct lnet_ping *ping)
{
	const struct o2_lnet *lnet = ping->lq->lnet;

	memcpy(ping->data, lnet->ping_data, lnet->ping_length);
	ping->sequence = lnet->sequence;
	ping->op.args.op = O2_PUT;
	ping->op.args.flags = O2_TX_ACK;
	ping->op.args.length = lnet->ping_length;
}

void
lnet_take_push(struct o2_lnet_queue *lq, uint32_t ni, const struct o2_rx *rx)
{
	const struct lnet_pair pair = {lq->lnet->nis[ni].nid, rx->nid, rx->via};
	struct o2_ping_info info;

	/* The list is merged before the ACK goes, so the peer may use any NID once it has that. */
	if (rx->data != NULL && o2_ping_decode(rx->data, rx->length, &info, NULL) == 0 &&
	    (info.features & O2_PING_MULTI_RAIL)) {
		lnet_lock(lq->lnet);
		lnet_learn_nids(lq->lnet, &pair, &info);
		lnet_unlock(lq->lnet);
	} else {
		LNET_COUNT(lq->stats.dropped, 1);
	}
	o2_rx_release(lq->queues[ni], rx, 1);
}

static void
match_held(struct lnet_timer *patience)
{
	struct lnet_ping *ping = container_of(patience, struct lnet_ping, patience);
	struct lnet_msg *msg;

	while ((msg = TAILQ_FIRST(&ping->held)) != NULL) {
		TAILQ_REMOVE(&ping->held, msg, link);
		lnet_msg_match(msg);
	}
}

static void
source_identified(struct lnet_ping *ping, int status __rte_unused,
                  const struct o2_ping_info *info __rte_unused)
{
	LIST_REMOVE(ping, link);
	lnet_timer_cancel(ping->lq, &ping->patience);
	match_held(&ping->patience);
}

/* The ping in flight to the message's source, which is started if need be. NULL if there is none.
 */
static struct lnet_ping *
ping_of_source(struct lnet_msg *msg)
{
	const struct lnet_pair pair = {msg->local, msg->rx.nid, msg->rx.via};
	struct o2_lnet_queue *lq = msg->owner;
	struct lnet_ping *ping;

	if (msg->identified || lnet_peer_is_known(lq->lnet, pair.nid))
		return NULL;
	LIST_FOREACH(ping, &lq->identifying, link)
		if (ping->pair.nid == pair.nid)
			break;
	/* Peers must not be able to crowd out the application's pings. */
	if (ping == NULL && pings_in_flight(lq) < MAX_PINGS / 2) {
		ping = start_ping(lq, &pair, 0);
		ping->ended = source_identified;
		TAILQ_INIT(&ping->held);
		ping->patience = (struct lnet_timer){.expired = match_held};
		lnet_timer_set(lq, &ping->patience, ping->started + HOLD_TIME);
		LIST_INSERT_HEAD(&lq->identifying, ping, link);
	}
	msg->identified = ping != NULL;
	return ping;
}

void
lnet_identify_source(struct lnet_msg *msg)
{
	ping_of_source(msg);
}

bool
lnet_hold_for_source(struct lnet_msg *msg)
{
	struct lnet_ping *ping = ping_of_source(msg);

	if (ping == NULL || ping->patience.when == 0)
		return false;
	TAILQ_INSERT_TAIL(&ping->held, msg, link);
	return true;
}
