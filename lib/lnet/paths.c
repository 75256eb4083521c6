/* SPDX-License-Identifier: BSD-3-Clause */
/* Ranking every path to a destination, and keeping the best. See paths.h. */
#include "paths.h"

#include <errno.h>

#include "route.h"

/* An NI that is down ranks below any that is merely unhealthy, and our own link is the surer news.
 */
#define PEER_NI_DOWN (4 * O2_HEALTH_MAX)
#define LINK_DOWN (16 * O2_HEALTH_MAX)

/* Distances as ACPI gives them, against which "numa_range" is set. */
#define NUMA_NEAR 10U
#define NUMA_FAR 20U

/* A remote NID that a path may lead to or through. */
struct remote {
	o2_nid_t nid;
	const struct lnet_peer_ni *record; /* NULL if the table has none */
};

struct search {
	const struct o2_lnet *lnet;
	const struct lnet_query *query;
	uint64_t sources;
	struct lnet_paths *paths;
};

static const struct lnet_preference no_preference = {UINT32_MAX, UINT32_MAX, 0, 0, 0};

static const struct lnet_preference *
preference_of(const struct remote *remote)
{
	return remote->record != NULL ? &remote->record->preference : &no_preference;
}

static uint64_t
lack_of_health(const struct remote *remote)
{
	if (remote->record == NULL)
		return 0;
	return O2_HEALTH_MAX - remote->record->health.value +
	       (remote->record->up ? 0 : PEER_NI_DOWN);
}

/* The NIDs that a message for nid may be sent to. Returns how many. */
static unsigned int
list_remotes(const struct o2_lnet *lnet, o2_nid_t nid, bool exact,
             struct remote remotes[O2_LNET_PEER_NIDS])
{
	const struct lnet_peer_ni *named = lnet_peer_find(lnet, nid), *ni;
	unsigned int count = 0;

	if (named != NULL && !exact && lnet->multi_rail) {
		const struct lnet_peer *peer = named->peer;
		/* A peer that is not Multi-Rail takes one NID: its name, if it still has that. */
		unsigned int most =
			peer->flags & O2_LNET_PEER_MULTI_RAIL ? O2_LNET_PEER_NIDS : !named->listed;

		ni = peer->nis;
		for (unsigned int steps = 0;
		     ni != NULL && count < most && steps < O2_LNET_PEER_NIDS;
		     ni = ni->next, steps++)
			if (ni->listed)
				remotes[count++] = (struct remote){ni->nid, ni};
	}
	if (count == 0)
		remotes[count++] = (struct remote){nid, named};
	return count;
}

static uint64_t
numa_distance(const struct search *search, const struct lnet_ni *ni)
{
	int socket = search->query->socket;
	bool far = socket >= 0 && ni->socket >= 0 && ni->socket != socket;

	return RTE_MAX(far ? NUMA_FAR : NUMA_NEAR, search->lnet->options->numa_range);
}

/* Whether rules name partners for an NI, and the other is none of them. */
static bool
spurns(uint64_t rules, uint64_t other_rules)
{
	return rules != 0 && (rules & other_rules) == 0;
}

static void
keep_if_best(struct lnet_paths *paths, const uint64_t rank[LNET_RANKS],
             struct lnet_candidate candidate)
{
	unsigned int key = 0;

	paths->total++;
	while (paths->count != 0 && key < LNET_RANKS && rank[key] == paths->rank[key])
		key++;
	if (paths->count == 0 || (key < LNET_RANKS && rank[key] < paths->rank[key])) {
		memcpy(paths->rank, rank, sizeof(paths->rank));
		paths->count = 0;
	} else if (key < LNET_RANKS) {
		return;
	}
	if (paths->count < LNET_MAX_EQUALS)
		paths->best[paths->count++] = candidate;
}

/* Rank the paths from each local NI to target. hop is target itself unless there is a route. */
static void
consider(const struct search *search, const struct remote *target, const struct remote *hop,
         const struct lnet_route *route)
{
	const struct o2_lnet *lnet = search->lnet;
	const struct lnet_preference *wanted = preference_of(target);
	uint64_t rank[LNET_RANKS] = {
		[LNET_RANK_PEER_NET] = wanted->net_priority,
		[LNET_RANK_PEER_NI] =
			(uint64_t)wanted->priority << 32 | preference_of(hop)->priority,
	};
	uint64_t remote_lack = lack_of_health(target);

	if (route != NULL) {
		remote_lack += lack_of_health(hop);
		rank[LNET_RANK_GATEWAY_PREFERRED] =
			spurns(wanted->gateways, preference_of(hop)->as_gateway);
		rank[LNET_RANK_ROUTE] = lnet_route_rank(lnet, route);
		if (!lnet->multi_rail)
			rank[LNET_RANK_ORDER] = lnet_route_tiebreak(hop->nid, target->nid);
	}
	LNET_FOREACH_BIT(index, search->sources) {
		const struct lnet_ni *ni = &lnet->nis[index];

		if (o2_nid_net(ni->nid) != o2_nid_net(hop->nid))
			continue;
		rank[LNET_RANK_HEALTH] = remote_lack + O2_HEALTH_MAX - ni->health.value +
		                         (ni->state == O2_NI_UP ? 0 : LINK_DOWN);
		rank[LNET_RANK_LOCAL_NET] = ni->preference.net_priority;
		rank[LNET_RANK_LOCAL_NI] = ni->preference.priority;
		rank[LNET_RANK_NUMA] = numa_distance(search, ni);
		rank[LNET_RANK_PAIRED] = spurns(wanted->pairs, ni->preference.pairs);
		keep_if_best(search->paths, rank,
		             (struct lnet_candidate){.ni = index,
		                                     .nid = target->nid,
		                                     .via = route != NULL ? hop->nid : 0,
		                                     .hop = hop->record});
	}
}

static void
consider_routes(const struct search *search, const struct remote *target)
{
	const struct lnet_route *routes[LNET_ROUTES_PER_NET];
	unsigned int count =
		lnet_routes_to(search->lnet, o2_nid_net(target->nid), routes, RTE_DIM(routes));
	struct remote hops[O2_LNET_PEER_NIDS];

	for (unsigned int i = 0; i < count; i++) {
		search->paths->status = -EHOSTUNREACH;
		if (!lnet_route_is_usable(routes[i]))
			continue;

		unsigned int hop_count =
			list_remotes(search->lnet, routes[i]->gateway, false, hops);

		for (unsigned int h = 0; h < hop_count; h++)
			consider(search, target, &hops[h], routes[i]);
	}
}

/*
 * Any shared network beats a route, however unhealthy. That also keeps us from asking a gateway to
 * route to its own far side, for which it would close the connection.
 */
static bool
shares_a_network(const struct o2_lnet *lnet, const struct lnet_query *query)
{
	struct remote all[O2_LNET_PEER_NIDS];
	unsigned int count = list_remotes(lnet, query->nid, query->exact, all);

	for (unsigned int i = 0; i < count; i++)
		if (o2_nid_net(all[i].nid) != 0 &&
		    lnet_active_nis(lnet, o2_nid_net(all[i].nid)) != 0)
			return true;
	return false;
}

static void
search_from(const struct o2_lnet *lnet, const struct lnet_query *query, uint64_t sources,
            struct lnet_paths *paths)
{
	const struct search search = {lnet, query, sources, paths};
	struct remote targets[O2_LNET_PEER_NIDS];
	unsigned int count = list_remotes(lnet, query->nid, query->exact, targets);

	paths->status = -ENETUNREACH;
	paths->total = paths->count = 0;
	for (unsigned int i = 0; i < count; i++) {
		if (paths->routed)
			consider_routes(&search, &targets[i]);
		else
			consider(&search, &targets[i], &targets[i], NULL);
	}
}

/* The local NIs that the peer takes for one node's. */
static uint64_t
sources_known_to(const struct o2_lnet *lnet, const struct lnet_peer *peer, uint64_t sources)
{
	uint64_t known = 0;

	if (peer == NULL || !(peer->flags & O2_LNET_PEER_MULTI_RAIL))
		return 0;
	if (peer->flags & O2_LNET_PEER_CONFIGURED)
		return sources;
	LNET_FOREACH_BIT(index, sources)
		known |= (uint64_t)(lnet->nis[index].since <= peer->acked_sequence) << index;
	return known;
}

/* A peer that is not Multi-Rail would take another source for another node, so it keeps its own. */
static bool
source_may_move(const struct o2_lnet *lnet, const struct lnet_peer_ni *named, bool routed)
{
	if (named == NULL || routed || lnet->forwards ||
	    (named->peer->flags & O2_LNET_PEER_MULTI_RAIL))
		return true;
	if (named->peer->flags & (O2_LNET_PEER_DISCOVERED | O2_LNET_PEER_CONFIGURED))
		return false;
	return lnet->options->discovery || !named->was_connected;
}

/* paths holds those from every NI. Narrow them to the NIs that the peer expects to hear from. */
static void
keep_known_sources(const struct o2_lnet *lnet, const struct lnet_query *query, uint64_t sources,
                   struct lnet_paths *paths)
{
	const struct lnet_peer_ni *named = lnet_peer_find(lnet, query->nid);
	struct lnet_peer *peer = named != NULL ? named->peer : NULL;
	uint64_t known = sources_known_to(lnet, peer, sources);
	const uint64_t best_health = paths->rank[LNET_RANK_HEALTH];
	const unsigned int total = paths->total;
	const uint32_t best_ni = paths->best[lnet_hash(query->nid) % paths->count].ni;
	const bool may_move = source_may_move(lnet, named, paths->routed);
	o2_nid_t fixed = peer != NULL ? peer->source : 0;
	int index = lnet_ni_index(lnet, fixed);

	if (known == sources)
		return;
	if (known == 0 && index >= 0)
		known = sources & UINT64_C(1) << index;
	search_from(lnet, query, known, paths);
	if (paths->count == 0 || (may_move && paths->rank[LNET_RANK_HEALTH] > best_health)) {
		/* Queues that race here reach the same choice, so the loser has nothing to do. */
		if (peer != NULL)
			atomic_compare_exchange_strong(&peer->source, &fixed,
			                               lnet->nis[best_ni].nid);
		search_from(lnet, query, UINT64_C(1) << best_ni, paths);
	}
	if (may_move)
		paths->total = total;
}

void
lnet_paths_find(const struct o2_lnet *lnet, const struct lnet_query *query,
                struct lnet_paths *paths)
{
	uint64_t sources = query->sources & lnet_active_nis(lnet, 0);

	paths->routed = !shares_a_network(lnet, query);
	search_from(lnet, query, sources, paths);
	if (query->known_sources && paths->count != 0 && (sources & (sources - 1)) != 0)
		keep_known_sources(lnet, query, sources, paths);
}

unsigned int
lnet_paths_interleave(struct lnet_paths *paths, unsigned int most, uint32_t seed)
{
	struct lnet_candidate *best = paths->best;
	unsigned int count = RTE_MIN(most, paths->count);

	for (unsigned int place = 0, pick = count != 0 ? seed % paths->count : 0; place < count;) {
		const struct lnet_candidate picked = best[pick];

		best[pick] = best[place];
		best[place++] = picked;
		pick = place;
		for (unsigned int i = place; i < paths->count; i++) {
			best[i].overlap += (best[i].ni == picked.ni) + (best[i].nid == picked.nid) +
			                   (best[i].via == picked.via);
			if (best[i].overlap < best[pick].overlap)
				pick = i;
		}
	}
	return count;
}

int
lnet_pair_choose(const struct o2_lnet *lnet, const struct lnet_query *query, uint32_t turn,
                 struct lnet_pair *pair)
{
	struct lnet_paths paths;

	lnet_paths_find(lnet, query, &paths);
	if (paths.count == 0)
		return paths.status;

	const struct lnet_candidate *chosen = &paths.best[turn % paths.count];

	*pair = (struct lnet_pair){lnet->nis[chosen->ni].nid, chosen->nid, chosen->via};
	return paths.total;
}
