/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Working out the best paths to a NID from the tables of NIs, peers and routes. The caller holds
 * the node's lock, or reads between lnet_read_begin() and lnet_read_retry().
 */
#ifndef O2_LNET_PATHS_H
#define O2_LNET_PATHS_H

#include "peer.h"

/* The most equal paths that are considered. 16 NIs at each end of one network have this many. */
#define LNET_MAX_EQUALS 256

struct lnet_query {
	o2_nid_t nid;
	uint64_t sources; /* a bit for each local NI that may send */
	int socket;       /* the sender's NUMA node, or -1 */
	bool exact;       /* go to this very NID, and to no other of its peer's */
	/* Keep to the NIs that the peer knows as ours. Pings and pushes need not. */
	bool known_sources;
};

struct lnet_candidate {
	uint32_t ni;
	uint32_t overlap; /* the NIs that it shares with the paths already picked */
	o2_nid_t nid, via;
	const struct lnet_peer_ni *hop; /* the next hop's record, or NULL */
};

/* What ranks a path, the most important first. The lowest wins. */
enum lnet_rank {
	LNET_RANK_HEALTH, /* what its NIs together lack of full health */
	LNET_RANK_GATEWAY_PREFERRED,
	LNET_RANK_ROUTE,
	LNET_RANK_PEER_NET,
	LNET_RANK_LOCAL_NET,
	LNET_RANK_LOCAL_NI,
	LNET_RANK_NUMA,
	LNET_RANK_PEER_NI,
	LNET_RANK_PAIRED,
	LNET_RANK_ORDER, /* on a node that is not Multi-Rail, this leaves one path */
	LNET_RANKS,
};

struct lnet_paths {
	int status;         /* why there is no path */
	bool routed;        /* they go through gateways */
	unsigned int total; /* the paths of any rank */
	unsigned int count; /* the paths of the best rank, which best holds */
	uint64_t rank[LNET_RANKS];
	struct lnet_candidate best[LNET_MAX_EQUALS];
};

void lnet_paths_find(const struct o2_lnet *lnet, const struct lnet_query *query,
                     struct lnet_paths *paths);

/*
 * Move up to most of the best paths to the front, in an order in which neighbours share as few NIs
 * as they can. seed chooses the first. Returns how many.
 */
unsigned int lnet_paths_interleave(struct lnet_paths *paths, unsigned int most, uint32_t seed);

/*
 * With the lock held: choose a pair for a ping or a push. Successive turns take the best paths in
 * rotation. Returns how many paths there are of any rank, or -ENETUNREACH or -EHOSTUNREACH.
 */
int lnet_pair_choose(const struct o2_lnet *lnet, const struct lnet_query *query, uint32_t turn,
                     struct lnet_pair *pair);

#endif /* O2_LNET_PATHS_H */
