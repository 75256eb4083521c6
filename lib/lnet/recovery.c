/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Recovery pings. An NI that has lost health gets no traffic while a healthier one can serve, so
 * only pings can restore it. Each answer raises it by one step and starts the next ping at once. A
 * ping that fails costs no health, and doubles the pause before the next.
 */
#include "health.h"
#include "o2_peer.h"
#include "paths.h"
#include "ping.h"
#include "service.h"
#include "upkeep.h"

#define RECOVERY_TIMEOUT (2 * SECOND)

/*
 * A NID that its peer reports as down has this long to answer a ping. A router reports a network as
 * down merely as advice, and goes on serving there, so the report alone proves too little.
 */
#define CONFIRM_TIME (40 * MILLISECOND)

/* The peers that one search for the target of a local NI's ping looks at. */
#define SEARCH_LENGTH 256

/* Record that a recovery ping has started, or could not. Returns when to look again. */
static uint64_t
note_start(struct lnet_health *health, const struct lnet_ping *ping, uint64_t now)
{
	health->pings += ping != NULL;
	health->next_ping = now + (ping != NULL ? RECOVERY_TIMEOUT + SECOND : LNET_PING_BUSY);
	return health->next_ping;
}

static void
note_end(struct o2_lnet *lnet, struct lnet_health *health, bool recovering)
{
	health->misses = recovering ? 0 : health->misses + 1;
	health->next_ping = lnet_now(lnet) + lnet_backoff(lnet, health->misses);
}

static void
remote_ping_ended(struct lnet_ping *ping, int status __rte_unused,
                  const struct o2_ping_info *info __rte_unused)
{
	struct lnet_peer_ni *ni = lnet_peer_find(ping->lq->lnet, ping->subject);
	bool answered = ping->op.args.status == 0;

	if (ni == NULL)
		return;
	if (answered)
		ni->abandon_at = 0;
	note_end(ping->lq->lnet, &ni->health, answered && ni->up);
	lnet_peer_schedule(ni->peer, ni->health.next_ping);
}

/* Fail what waits for a NID that is down, so that it moves now and not when the QP gives up. */
static void
abandon(struct lnet_peer_ni *ni)
{
	struct o2_lnet *lnet = ni->peer->lnet;

	ni->abandon_at = 0;
	ni->abandoned = true;
	LNET_FOREACH_BIT(local, lnet_active_nis(lnet, o2_nid_net(ni->nid)))
		o2_peer_delete(lnet->nis[local].port, ni->nid);
	lnet_event_post(lnet, (struct lnet_event){.type = LNET_EVENT_PEER_NI_DOWN, .nid = ni->nid});
}

static bool
is_neighbour(const struct lnet_peer_ni *ni)
{
	return lnet_active_nis(ni->peer->lnet, o2_nid_net(ni->nid)) != 0;
}

static bool
needs_recovery(const struct lnet_peer_ni *ni, uint64_t now)
{
	const struct o2_lnet *lnet = ni->peer->lnet;
	uint64_t limit = lnet->options->recovery_limit * SECOND;
	uint64_t since = RTE_MAX(ni->health.charged_at, ni->peer->heard_at);

	return ni->listed && (ni->health.value != O2_HEALTH_MAX || (!ni->up && lnet->multi_rail)) &&
	       (limit == 0 || now - since < limit);
}

static uint64_t
recover_remote(struct lnet_peer_ni *ni, uint64_t now)
{
	struct o2_lnet *lnet = ni->peer->lnet;
	const struct lnet_query query = {
		.nid = ni->nid, .sources = UINT64_MAX, .socket = -1, .exact = true};
	struct lnet_pair pair;

	if (ni->reported_down && is_neighbour(ni))
		ni->abandon_at = now + CONFIRM_TIME;
	ni->reported_down = false;
	if (now < ni->health.next_ping)
		return ni->health.next_ping;
	if (lnet_pair_choose(lnet, &query, ni->health.pings, &pair) < 0) {
		note_end(lnet, &ni->health, false);
		return ni->health.next_ping;
	}
	return note_start(&ni->health,
	                  lnet_upkeep_ping(lnet, &pair, RECOVERY_TIMEOUT, remote_ping_ended), now);
}

static void
verified(struct lnet_ping *ping __rte_unused, int status __rte_unused,
         const struct o2_ping_info *info __rte_unused)
{
}

/* Ping a NID that has left its peer's list. If another node answers, it becomes that node's. */
static uint64_t
verify(struct lnet_peer_ni *ni, uint64_t now)
{
	struct o2_lnet *lnet = ni->peer->lnet;
	const struct lnet_query query = {
		.nid = ni->nid, .sources = UINT64_MAX, .socket = -1, .exact = true};
	struct lnet_pair pair;

	ni->unverified = !ni->listed && lnet_pair_choose(lnet, &query, 0, &pair) > 0 &&
	                 lnet_upkeep_ping(lnet, &pair, RECOVERY_TIMEOUT, verified) == NULL;
	return ni->unverified ? now + LNET_PING_BUSY : NEVER;
}

uint64_t
lnet_peer_recover(struct lnet_peer *peer, uint64_t now)
{
	struct lnet_peer_ni *ni;
	uint64_t next = NEVER;
	bool near = false;

	LNET_PEER_NI_FOREACH(ni, peer)
		near |= ni->listed && is_neighbour(ni);
	LNET_PEER_NI_FOREACH(ni, peer) {
		/* A neighbour's other NIDs get no traffic, and a router must not get such a ping.
		 */
		if (needs_recovery(ni, now) && near == is_neighbour(ni))
			next = RTE_MIN(next, recover_remote(ni, now));
		if (ni->unverified && near == is_neighbour(ni))
			next = RTE_MIN(next, verify(ni, now));
		if (ni->abandon_at > now)
			next = RTE_MIN(next, ni->abandon_at);
		else if (ni->abandon_at != 0)
			abandon(ni);
	}
	return next;
}

static void
local_ping_ended(struct lnet_ping *ping, int status __rte_unused,
                 const struct o2_ping_info *info __rte_unused)
{
	struct o2_lnet *lnet = ping->lq->lnet;
	int index = lnet_ni_index(lnet, ping->pair.source);

	if (index < 0)
		return;
	note_end(lnet, &lnet->nis[index].health, ping->op.args.status == 0);
	lnet_upkeep_by(lnet, &lnet->nis[index].recovery, lnet->nis[index].health.next_ping);
}

/* How likely a NID is to answer. */
static uint32_t
promise_of(const struct lnet_peer_ni *ni)
{
	return (ni->up ? ni->health.value : 0) + (ni->connections != 0) + 1;
}

/* A NID on the NI's network that should answer, or 0. Successive searches take peers in turn. */
static o2_nid_t
find_target(struct lnet_ni *local)
{
	const struct lnet_peer_ni *best = NULL, *ni;
	uint32_t cursor = local->next_peer;
	unsigned int left = RTE_MIN(local->lnet->peers.peers.used, (uint32_t)SEARCH_LENGTH);

	while (left != 0) {
		const struct lnet_peer *peer = lnet_peer_next(local->lnet, &cursor);

		if (peer == NULL) {
			cursor = 0;
			continue;
		}
		left--;
		LNET_PEER_NI_FOREACH(ni, peer) {
			if (ni->listed && o2_nid_net(ni->nid) == o2_nid_net(local->nid) &&
			    (best == NULL || promise_of(ni) > promise_of(best))) {
				best = ni;
				local->next_peer = cursor;
			}
		}
	}
	return best != NULL ? best->nid : 0;
}

void
lnet_ni_recover(struct lnet_timer *timer)
{
	struct lnet_ni *ni = container_of(timer, struct lnet_ni, recovery);
	struct o2_lnet *lnet = ni->lnet;
	uint64_t now = lnet_now(lnet);

	/* An NI whose link is down gets its full health when the link returns. */
	if (ni->state != O2_NI_UP || ni->health.value == O2_HEALTH_MAX)
		return;
	if (now >= ni->health.next_ping) {
		const struct lnet_pair pair = {.source = ni->nid, .nid = find_target(ni)};

		if (pair.nid == 0) {
			/* Only traffic can test it, and an unhealthy NI would get none. */
			lnet_changing(lnet);
			ni->health.value = O2_HEALTH_MAX;
			return;
		}
		note_start(&ni->health,
		           lnet_upkeep_ping(lnet, &pair, RECOVERY_TIMEOUT, local_ping_ended), now);
	}
	lnet_upkeep_by(lnet, timer, ni->health.next_ping);
}
