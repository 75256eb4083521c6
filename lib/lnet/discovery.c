/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Discovery: ping a peer to learn its NIDs, then push ours, and push again after each change. A
 * peer has one such exchange in flight at a time.
 */
#include "health.h"
#include "paths.h"
#include "ping.h"
#include "upkeep.h"

#define EXCHANGE_TIMEOUT (5 * SECOND)

/* A peer that has answered nothing for this long is forgotten, and pinged no more. */
#define FORGET_AFTER (600 * SECOND)

static bool
needs_push(const struct lnet_peer *peer)
{
	const uint32_t both = O2_LNET_PEER_MULTI_RAIL | O2_LNET_PEER_DISCOVERED;
	const struct o2_lnet *lnet = peer->lnet;

	return lnet->options->discovery && (peer->flags & both) == both &&
	       peer->acked_sequence != lnet->sequence;
}

static bool
still_works(const struct lnet_peer *peer, const struct lnet_pair *pair)
{
	const struct lnet_peer_ni *ni = lnet_peer_find(peer->lnet, pair->nid);
	int local = lnet_ni_index(peer->lnet, pair->source);

	return local >= 0 && peer->lnet->nis[local].state == O2_NI_UP && ni != NULL &&
	       ni->peer == peer && ni->listed && ni->up;
}

static void
exchange_ended(struct lnet_ping *ping, int status, const struct o2_ping_info *info __rte_unused)
{
	struct o2_lnet *lnet = ping->lq->lnet;
	struct lnet_peer_ni *ni = lnet_peer_find(lnet, ping->subject);
	bool is_push = ping->op.args.op == O2_PUT;

	lnet_health_charge(lnet, &ping->pair, ping->started, ping->op.args.status,
	                   ping->op.args.fault);
	ni = ni ?: lnet_peer_find(lnet, ping->pair.nid);
	if (ni == NULL)
		return;

	struct lnet_peer *peer = ni->peer;

	peer->busy_until = 0;
	lnet_peer_schedule(peer, 0);
	/* An answer from a NID that is down or leaving is no base for a push, so it is a miss too.
	 */
	if (ping->op.args.status != 0 ||
	    (!is_push && needs_push(peer) && peer->acked_sequence == 0 &&
	     !still_works(peer, &peer->heard))) {
		peer->next_exchange = lnet_now(lnet) + lnet_backoff(lnet, peer->misses++ / 2);
		peer->heard = (struct lnet_pair){0};
		peer->wants_ping |= !is_push;
	} else if (is_push && status == 0 && (peer->flags & O2_LNET_PEER_MULTI_RAIL)) {
		lnet_peer_changing(peer);
		peer->acked_sequence = ping->sequence;
		peer->heard_at = lnet_now(lnet);
	}
}

/*
 * A kernel ignores a push from a NID that it has no record of. So until it has our list, a push
 * must go over a pair that ping data has just come over.
 */
static int
choose_pair(struct lnet_peer *peer, struct lnet_pair *pair)
{
	const struct lnet_query query = {
		.nid = peer->primary,
		.sources = UINT64_MAX,
		.socket = -1,
		.known_sources = peer->misses == 0 || peer->acked_sequence != 0,
	};

	if (!peer->wants_ping && peer->acked_sequence == 0) {
		if (still_works(peer, &peer->heard)) {
			*pair = peer->heard;
			return 1;
		}
		peer->wants_ping = true;
	}
	return lnet_pair_choose(peer->lnet, &query, peer->misses, pair);
}

/* Start a ping or a push, if one is needed and may start. Returns when to look again. */
static uint64_t
exchange(struct lnet_peer *peer, uint64_t now)
{
	struct o2_lnet *lnet = peer->lnet;
	uint64_t earliest = RTE_MAX(peer->next_exchange, peer->busy_until);
	struct lnet_ping *ping;
	struct lnet_pair pair;

	if (!peer->wants_ping && !needs_push(peer)) {
		if (now >= peer->busy_until)
			peer->misses = peer->next_exchange = 0;
		return NEVER;
	}
	if (now < earliest)
		return earliest;
	if (choose_pair(peer, &pair) < 0)
		return peer->next_exchange = now + lnet_backoff(lnet, ++peer->misses);
	ping = lnet_upkeep_ping(lnet, &pair, EXCHANGE_TIMEOUT, exchange_ended);
	if (ping == NULL)
		return now + LNET_PING_BUSY;
	ping->subject = peer->primary;
	if (!peer->wants_ping)
		lnet_ping_make_push(ping);
	peer->wants_ping = false;
	peer->busy_until = now + EXCHANGE_TIMEOUT + SECOND;
	return peer->busy_until;
}

static bool
has_gone(const struct lnet_peer *peer, uint64_t now)
{
	const struct lnet_peer_ni *ni;
	bool all_silent = true;

	if (now - peer->heard_at < FORGET_AFTER || (peer->flags & O2_LNET_PEER_CONFIGURED))
		return false;
	LNET_PEER_NI_FOREACH(ni, peer) {
		if (ni->gateway != NULL || ni->connections != 0)
			return false;
		all_silent &= !ni->listed || ni->health.misses != 0;
	}
	return all_silent || peer->misses > 2;
}

void
lnet_peer_tend(struct lnet_timer *timer)
{
	struct lnet_peer *peer = container_of(timer, struct lnet_peer, timer);
	uint64_t now = lnet_now(peer->lnet);

	if (has_gone(peer, now)) {
		lnet_peer_forget(peer);
		return;
	}
	lnet_peer_schedule(peer, exchange(peer, now));
	lnet_peer_schedule(peer, lnet_peer_recover(peer, now));
}
