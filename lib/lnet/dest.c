/* SPDX-License-Identifier: BSD-3-Clause */
/* A queue's records of destinations, and keeping their paths up to date. See dest.h. */
#include "dest.h"

#include <errno.h>

#include <rte_lcore.h>

#include "health.h"
#include "learn.h"
#include "paths.h"
#include "ports.h"

/* Destinations behind routers need no connection, so a queue holds more than "max_peers". */
#define DESTS_PER_CONNECTED 4

bool
lnet_dests_init(struct o2_lnet_queue *lq)
{
	struct lnet_dests *dests = &lq->dests;
	uint32_t capacity = RTE_MAX(DESTS_PER_CONNECTED * lq->lnet->options->max_peers, 1024U);

	dests->mask = rte_align32pow2(capacity / 4) - 1;
	dests->buckets = calloc(dests->mask + 1, sizeof(*dests->buckets));
	dests->hop_loads = calloc(dests->mask + 1, sizeof(*dests->hop_loads));
	return dests->buckets != NULL && dests->hop_loads != NULL &&
	       lnet_slab_init(&dests->slab, capacity, sizeof(struct lnet_dest));
}

void
lnet_dests_fini(struct o2_lnet_queue *lq)
{
	lnet_slab_fini(&lq->dests.slab);
	free(lq->dests.hop_loads);
	free(lq->dests.buckets);
}

/* Take a record that nobody holds. One that was used lately gets a second chance. */
static struct lnet_dest *
recycle(struct lnet_dests *dests)
{
	for (uint32_t left = 2 * dests->slab.touched; left != 0; left--) {
		dests->hand = (dests->hand + 1) % dests->slab.touched;

		struct lnet_dest *dest = lnet_slab_at(&dests->slab, dests->hand);

		if (dest->references == 0 && !dest->recent) {
			LIST_REMOVE(dest, bucket);
			return dest;
		}
		dest->recent = false;
	}
	return NULL;
}

/* Make the next choice work the paths out again. */
static void
mark_stale(struct lnet_dest *dest)
{
	dest->seen = *dest->changes - 1;
	dest->node_version = dest->lq->lnet->version - 1;
}

static inline struct lnet_dest *
get(struct o2_lnet_queue *lq, o2_nid_t nid, bool exact)
{
	struct lnet_dest_bucket *bucket = &lq->dests.buckets[lnet_hash(nid) & lq->dests.mask];
	struct lnet_dest *dest;

	LIST_FOREACH(dest, bucket, bucket)
		if (dest->nid == nid && dest->exact == exact)
			break;
	if (dest == NULL) {
		dest = lnet_slab_get(&lq->dests.slab) ?: recycle(&lq->dests);
		if (dest == NULL)
			return NULL;
		dest->changes = &lq->lnet->changes;
		dest->lq = lq;
		dest->nid = nid;
		dest->exact = exact;
		LIST_INSERT_HEAD(bucket, dest, bucket);
		mark_stale(dest);
		lnet_dest_refresh(dest);
	}
	dest->recent = true;
	dest->references++;
	return dest;
}

struct lnet_dest *
lnet_dest_get(struct o2_lnet_queue *lq, o2_nid_t nid)
{
	return get(lq, nid, false);
}

struct lnet_dest *
lnet_dest_get_exact(struct o2_lnet_queue *lq, o2_nid_t nid)
{
	return get(lq, nid, true);
}

/* Records that share a counter only blur each other's load, and a peer's own lie side by side. */
static uint64_t *
hop_load_of(const struct o2_lnet_queue *lq, const struct lnet_candidate *candidate)
{
	uint32_t place = candidate->hop != NULL
	                         ? lnet_slab_index(&lq->lnet->peers.nis, candidate->hop)
	                         : lnet_hash(candidate->via ?: candidate->nid);

	return &lq->dests.hop_loads[place & lq->dests.mask];
}

static void
work_out_paths(struct lnet_dest *dest)
{
	struct o2_lnet_queue *lq = dest->lq;
	const struct lnet_query query = {
		.nid = dest->nid,
		.sources =
			dest->exact && lnet_ni_index(lq->lnet, dest->nid) >= 0 ? 0 : lq->ports.held,
		.exact = dest->exact,
		.socket = (int)rte_socket_id(),
		.known_sources = !dest->exact,
	};
	struct lnet_paths found;

	lnet_paths_find(lq->lnet, &query, &found);
	/* Each queue starts elsewhere, and so does each new set of paths. */
	dest->count = lnet_paths_interleave(&found, lq->lnet->multi_rail ? LNET_MAX_PATHS : 1,
	                                    lnet_hash(dest->nid + lq->index + *dest->changes));
	for (unsigned int i = 0; i < dest->count; i++) {
		const struct lnet_candidate *candidate = &found.best[i];

		dest->paths[i] = (struct lnet_path){
			.queue = lq->queues[candidate->ni],
			.nid = candidate->nid,
			.via = candidate->via,
			.ni_load = &lq->ni_loads[candidate->ni],
			.hop_load = hop_load_of(lq, candidate),
			.next = &dest->paths[(i + 1) % dest->count],
			.ni = candidate->ni,
		};
	}
	dest->turn = dest->count != 0 ? dest->paths : NULL;
	dest->rivals = dest->count != 0 ? RTE_MIN(dest->count, LNET_CANDIDATES) - 1 : 0;
	dest->status = found.status;
	dest->has_others = found.total > 1;
	dest->as_is = found.total == 1 && dest->count == 1 && !found.routed &&
	              dest->paths[0].nid == dest->nid && lq->ports.held == 1;
}

/* Have the peer table keep this name. A send never waits for the lock, so this can fail. */
static bool
name_peer(const struct lnet_dest *dest)
{
	struct o2_lnet *lnet = dest->lq->lnet;
	const struct lnet_peer_ni *ni = lnet_peer_find(lnet, dest->nid);

	if (!lnet->multi_rail || dest->exact || (ni != NULL && ni->named) ||
	    lnet_ni_index(lnet, dest->nid) >= 0)
		return true;
	if (pthread_mutex_trylock(&lnet->lock) != 0)
		return false;
	lnet_learn_name(lnet, dest->nid);
	lnet_unlock(lnet);
	return true;
}

void
lnet_dest_refresh(struct lnet_dest *dest)
{
	const struct o2_lnet *lnet = dest->lq->lnet;
	bool named = name_peer(dest), torn = false;

	do {
		dest->seen = lnet_read_begin(lnet);
		if (lnet_ports_are_stale(lnet, &dest->lq->ports))
			lnet_queue_update(dest->lq);

		const struct lnet_peer_ni *ni = lnet_peer_find(lnet, dest->nid);
		struct lnet_peer *peer = ni != NULL ? ni->peer : NULL;
		uint32_t peer_version = peer != NULL ? peer->version : 0;

		if (torn || dest->node_version != lnet->version ||
		    dest->peer_version != peer_version) {
			dest->node_version = lnet->version;
			dest->peer_version = peer_version;
			work_out_paths(dest);
			torn = true;
		}
		if (peer != NULL && !peer->recent)
			peer->recent = true;
	} while (lnet_read_retry(lnet, dest->seen));
	if (!named)
		mark_stale(dest);
}

void
lnet_path_failed(struct lnet_dest *dest, uint32_t ni, o2_nid_t nid, o2_nid_t via)
{
	struct o2_lnet *lnet = dest->lq->lnet;
	const struct lnet_pair pair = {lnet->nis[ni].nid, nid, via};

	/* Reports that come in the same step are of one failure. */
	lnet_lock(lnet);
	lnet_health_charge(lnet, &pair, dest->lq->now, -ETIMEDOUT, 0);
	lnet_unlock(lnet);
}
