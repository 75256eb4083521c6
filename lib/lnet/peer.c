/* SPDX-License-Identifier: BSD-3-Clause */
/* The table of peers: finding, making, moving and reclaiming records. See peer.h. */
#include "peer.h"

#include "preference.h"

/* Peers behind routers need no connection, so the table holds more than "max_peers". */
#define PEERS_PER_CONNECTED 4
#define NIDS_PER_PEER 4
#define SHORTEST_NID_TEXT sizeof("1@gni")

/* A reader that races with a writer may meet a circle, so it gives up a chain after this many. */
#define LONGEST_CHAIN 4096

bool
lnet_peers_init(struct o2_lnet *lnet, void (*tend)(struct lnet_timer *timer))
{
	struct lnet_peers *table = &lnet->peers;
	uint32_t configured = strlen(lnet->options->peers) / SHORTEST_NID_TEXT;
	uint32_t capacity =
		PEERS_PER_CONNECTED * lnet->options->max_peers + O2_MAX_ROUTES + configured;

	table->tend = tend;
	table->mask = rte_align32pow2(RTE_MAX(2 * lnet->options->max_peers + configured, 256U)) - 1;
	table->buckets = calloc(table->mask + 1, sizeof(*table->buckets));
	return table->buckets != NULL &&
	       lnet_slab_init(&table->peers, capacity, sizeof(struct lnet_peer)) &&
	       lnet_slab_init(&table->nis, NIDS_PER_PEER * capacity, sizeof(struct lnet_peer_ni));
}

void
lnet_peers_fini(struct o2_lnet *lnet)
{
	lnet_slab_fini(&lnet->peers.nis);
	lnet_slab_fini(&lnet->peers.peers);
	free(lnet->peers.buckets);
}

static _Atomic(struct lnet_peer_ni *) *
bucket_of(const struct o2_lnet *lnet, o2_nid_t nid)
{
	return &lnet->peers.buckets[lnet_hash(nid) & lnet->peers.mask];
}

struct lnet_peer_ni *
lnet_peer_find(const struct o2_lnet *lnet, o2_nid_t nid)
{
	struct lnet_peer_ni *ni = *bucket_of(lnet, nid);

	for (unsigned int steps = 0; ni != NULL && steps < LONGEST_CHAIN; ni = ni->chain, steps++)
		if (ni->nid == nid)
			return ni;
	return NULL;
}

o2_nid_t
o2_lnet_primary(const struct o2_lnet *lnet, o2_nid_t nid)
{
	const struct lnet_peer_ni *ni;
	o2_nid_t primary;
	uint32_t begun;

	do {
		begun = lnet_read_begin(lnet);
		ni = lnet_peer_find(lnet, nid);
		primary = ni != NULL ? ni->peer->primary : nid;
	} while (lnet_read_retry(lnet, begun));
	return primary;
}

unsigned int
lnet_peer_nids(const struct o2_lnet *lnet, o2_nid_t nid, o2_nid_t nids[O2_LNET_PEER_NIDS])
{
	unsigned int count;
	uint32_t begun;

	nids[0] = nid;
	do {
		begun = lnet_read_begin(lnet);

		const struct lnet_peer_ni *given = lnet_peer_find(lnet, nid);
		const struct lnet_peer_ni *ni = given != NULL ? given->peer->nis : NULL;

		for (count = 1; ni != NULL && count < O2_LNET_PEER_NIDS; ni = ni->next)
			if (ni != given)
				nids[count++] = ni->nid;
	} while (lnet_read_retry(lnet, begun));
	return count;
}

bool
lnet_peer_is_known(const struct o2_lnet *lnet, o2_nid_t nid)
{
	const struct lnet_peer_ni *ni = lnet_peer_find(lnet, nid);

	return ni != NULL &&
	       (ni->peer->flags & (O2_LNET_PEER_DISCOVERED | O2_LNET_PEER_CONFIGURED)) != 0;
}

void
lnet_peer_changing(struct lnet_peer *peer)
{
	lnet_write_begin(peer->lnet);
	peer->version = peer->lnet->changes;
	/* The paths to every destination behind a gateway depend on it. */
	if (lnet_peer_is_gateway(peer))
		lnet_changing(peer->lnet);
}

void
lnet_peer_schedule(struct lnet_peer *peer, uint64_t when)
{
	lnet_upkeep_by(peer->lnet, &peer->timer, when);
}

struct lnet_peer *
lnet_peer_next(const struct o2_lnet *lnet, uint32_t *index)
{
	struct lnet_peer *peer;

	while ((peer = lnet_slab_at(&lnet->peers.peers, *index)) != NULL) {
		++*index;
		if (peer->primary != 0)
			break;
	}
	return peer;
}

bool
lnet_peer_is_gateway(const struct lnet_peer *peer)
{
	const struct lnet_peer_ni *ni;

	LNET_PEER_NI_FOREACH(ni, peer)
		if (ni->gateway != NULL)
			return true;
	return false;
}

void
lnet_peer_rename(struct lnet_peer *peer, o2_nid_t preferred)
{
	const struct lnet_peer_ni *best = peer->nis, *ni;

	LNET_PEER_NI_FOREACH(ni, peer)
		if (ni->claim != 0 ? best->claim == 0 || ni->claim < best->claim
		                   : best->claim == 0 && ni->nid == preferred)
			best = ni;
	if (peer->primary != best->nid) {
		lnet_peer_changing(peer);
		peer->primary = best->nid;
	}
}

/* Take a NID out of its peer's list, and free the peer if that was its last. */
static void
detach(struct lnet_peer_ni *ni)
{
	struct lnet_peer *peer = ni->peer;
	_Atomic(struct lnet_peer_ni *) *link = &peer->nis;

	lnet_peer_changing(peer);
	while (*link != ni)
		link = &(*link)->next;
	*link = ni->next;
	if (peer->nis != NULL) {
		lnet_peer_rename(peer, peer->primary);
		return;
	}
	peer->primary = 0;
	lnet_timers_cancel(&peer->lnet->upkeep, &peer->timer);
	lnet_slab_put(&peer->lnet->peers.peers, peer);
}

/* Where the peer's next NID goes, or NULL if it has as many as it can hold. */
static _Atomic(struct lnet_peer_ni *) *
end_of_list(struct lnet_peer *peer)
{
	_Atomic(struct lnet_peer_ni *) *link = &peer->nis;
	unsigned int count = 0;

	for (; *link != NULL; count++)
		link = &(*link)->next;
	return count < O2_LNET_PEER_NIDS ? link : NULL;
}

static void
attach(struct lnet_peer_ni *ni, struct lnet_peer *peer)
{
	lnet_peer_changing(peer);
	ni->peer = peer;
	ni->next = NULL;
	*end_of_list(peer) = ni;
}

bool
lnet_peer_move_nid(struct lnet_peer_ni *ni, struct lnet_peer *to)
{
	if (end_of_list(to) == NULL)
		return false;
	detach(ni);
	attach(ni, to);
	return true;
}

void
lnet_peer_free_nid(struct lnet_peer_ni *ni)
{
	struct o2_lnet *lnet = ni->peer->lnet;
	_Atomic(struct lnet_peer_ni *) *link = bucket_of(lnet, ni->nid);

	detach(ni);
	while (*link != ni)
		link = &(*link)->chain;
	*link = ni->chain;
	lnet_slab_put(&lnet->peers.nis, ni);
}

static void
clear_knowledge(struct lnet_peer *peer)
{
	lnet_peer_changing(peer);
	peer->flags = 0;
	peer->acked_sequence = 0;
	peer->source = 0;
	peer->recent = true;
	peer->large_primary = (struct o2_large_nid){0};
	peer->wants_ping = false;
	peer->misses = 0;
	peer->next_exchange = peer->busy_until = 0;
	peer->heard_at = lnet_now(peer->lnet);
	peer->heard = (struct lnet_pair){0};
}

/* The caller gives the new peer its first NID. */
static struct lnet_peer *
make_peer(struct o2_lnet *lnet, o2_nid_t primary)
{
	struct lnet_peer *peer = lnet_slab_get(&lnet->peers.peers);

	if (peer == NULL)
		return NULL;
	peer->lnet = lnet;
	peer->timer.expired = lnet->peers.tend;
	clear_knowledge(peer);
	peer->primary = primary;
	return peer;
}

bool
lnet_peer_split_nid(struct lnet_peer_ni *ni)
{
	struct lnet_peer *peer = ni->peer;
	o2_nid_t source = peer->source;

	if (peer->nis == ni && ni->next == NULL) {
		clear_knowledge(peer);
	} else {
		peer = make_peer(peer->lnet, ni->nid);
		if (peer == NULL)
			return false;
		lnet_peer_move_nid(ni, peer);
	}
	peer->source = source;
	ni->up = ni->listed = true;
	return true;
}

void
lnet_peer_forget(struct lnet_peer *peer)
{
	for (struct lnet_peer_ni *ni = peer->nis, *next; ni != NULL; ni = next) {
		next = ni->next;
		if (ni->gateway != NULL)
			lnet_peer_split_nid(ni);
		else
			lnet_peer_free_nid(ni);
	}
}

static bool
is_idle(const struct lnet_peer *peer)
{
	const struct lnet_peer_ni *ni;

	LNET_PEER_NI_FOREACH(ni, peer)
		if (ni->gateway != NULL || ni->connections != 0)
			return false;
	return !(peer->flags & O2_LNET_PEER_CONFIGURED);
}

/* Free an idle peer other than spared. One that was used lately gets a second chance. */
static bool
reclaim_one(struct o2_lnet *lnet, const struct lnet_peer *spared)
{
	struct lnet_peers *table = &lnet->peers;

	for (uint32_t left = 2 * table->peers.touched; left != 0; left--) {
		table->hand = (table->hand + 1) % table->peers.touched;

		struct lnet_peer *peer = lnet_slab_at(&table->peers, table->hand);

		if (peer->primary != 0 && peer != spared && is_idle(peer) &&
		    !atomic_exchange(&peer->recent, false)) {
			lnet_peer_forget(peer);
			return true;
		}
	}
	return false;
}

struct lnet_peer_ni *
lnet_peer_add_nid(struct lnet_peer *peer, o2_nid_t nid)
{
	struct o2_lnet *lnet = peer->lnet;
	struct lnet_slab *slab = &lnet->peers.nis;

	if (end_of_list(peer) == NULL)
		return NULL;
	if (lnet_slab_is_full(slab))
		reclaim_one(lnet, peer);

	struct lnet_peer_ni *ni = lnet_slab_get(slab);

	if (ni == NULL)
		return NULL;
	lnet_peer_changing(peer);
	ni->nid = nid;
	ni->up = ni->listed = true;
	ni->named = ni->was_connected = ni->abandoned = false;
	ni->claim = ni->incarnation = ni->connections = 0;
	ni->reported_down = ni->unverified = false;
	ni->abandon_at = 0;
	lnet_health_init(&ni->health);
	lnet_preference_apply(lnet, nid, false, &ni->preference);
	attach(ni, peer);
	ni->chain = *bucket_of(lnet, nid);
	*bucket_of(lnet, nid) = ni;
	return ni;
}

struct lnet_peer_ni *
lnet_peer_get(struct o2_lnet *lnet, o2_nid_t nid)
{
	struct lnet_peers *table = &lnet->peers;
	struct lnet_peer_ni *ni = lnet_peer_find(lnet, nid);

	if (ni != NULL || nid == 0)
		return ni;
	if ((lnet_slab_is_full(&table->peers) || lnet_slab_is_full(&table->nis)) &&
	    !reclaim_one(lnet, NULL))
		return NULL;

	struct lnet_peer *peer = make_peer(lnet, nid);

	return peer != NULL ? lnet_peer_add_nid(peer, nid) : NULL;
}
