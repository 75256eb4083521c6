/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Choosing a path for a message, without a lock.
 *
 * Each queue keeps a struct lnet_dest for every NID that it sends to. The record holds only the
 * best paths: those that tie on health, preferences and NUMA distance. The queue works them out
 * again when the node's count of changes has moved, so a message pays only for comparing loads.
 */
#ifndef O2_LNET_DEST_H
#define O2_LNET_DEST_H

#include <rte_branch_prediction.h>

#include "lnet.h"

#define LNET_MAX_PATHS 16 /* to one destination at a time */
#define LNET_CANDIDATES 4 /* the paths whose loads one choice compares */

/* One way to a destination. It is valid until the next choice for that destination. */
struct lnet_path {
	struct o2_queue *queue; /* the local NI's: submit here */
	o2_nid_t nid;           /* for the descriptor's nid */
	o2_nid_t via;           /* for the descriptor's via */
	uint64_t *ni_load;      /* the bytes that this queue has in flight from the local NI */
	uint64_t *hop_load;     /* and those that it has in flight to the next hop's NID */
	struct lnet_path *next; /* the destination's paths form a circle */
	uint32_t ni;            /* the local NI's index */
};

struct lnet_dest {
	void *slab_link;
	const _Atomic uint32_t *changes; /* the node's count of changes */
	uint32_t seen;                   /* that count when the paths were last checked */
	uint8_t count;                   /* paths; with none, status says why */
	uint8_t rivals;                  /* the paths that a choice compares with the first */
	struct lnet_path *turn;          /* the next in rotation, or NULL without a path */
	o2_nid_t nid;                    /* as the sender names it */
	int status;
	uint32_t references;
	bool exact;      /* it comes from lnet_dest_get_exact() */
	bool has_others; /* a failed message may find a different path */
	bool as_is;      /* its one path needs no change to a descriptor, and no tracking */
	bool recent;     /* it was used since the last search for a record to recycle */
	uint32_t node_version, peer_version; /* what the paths were worked out from */
	struct o2_lnet_queue *lq;
	void *backlog; /* the router's, which holds a reference while it is not NULL */
	LIST_ENTRY(lnet_dest) bucket;
	struct lnet_path paths[LNET_MAX_PATHS];
};

/* After a failure too, the caller ends with lnet_dests_fini(). */
bool lnet_dests_init(struct o2_lnet_queue *lq);
void lnet_dests_fini(struct o2_lnet_queue *lq);

/*
 * Find or make the queue's record for nid, and keep it until lnet_dest_put(). On a Multi-Rail node
 * this starts the peer's discovery. NULL if the queue holds too many. Queue's thread.
 */
struct lnet_dest *lnet_dest_get(struct o2_lnet_queue *lq, o2_nid_t nid);

/*
 * The same for a message in transit, whose source has chosen the NID. Every path ends at that very
 * NID and may start at any NI. There is none to a NID of our own, and the peer is not discovered.
 */
struct lnet_dest *lnet_dest_get_exact(struct o2_lnet_queue *lq, o2_nid_t nid);

static inline void
lnet_dest_put(struct lnet_dest *dest)
{
	dest->references--;
}

/* Bring the paths up to date. Only lnet_choose() needs to call it. */
void lnet_dest_refresh(struct lnet_dest *dest);

/*
 * The path for the next message, or for the next few that should share a pack. NULL if there is
 * none; then dest->status is -ENETUNREACH or -EHOSTUNREACH. Queue's thread.
 *
 * A message from o2_put_reserve() adds no load and has no completion, so such messages rotate. If
 * the chosen queue has no room, choose again or use lnet_send_on() of send.h.
 */
static inline struct lnet_path *
lnet_choose(struct lnet_dest *dest)
{
	if (unlikely(dest->seen != atomic_load_explicit(dest->changes, memory_order_relaxed)))
		lnet_dest_refresh(dest);

	struct lnet_path *best = dest->turn, *rival = best;

	if (dest->rivals == 0)
		return best;

	uint64_t least = *best->ni_load + *best->hop_load;

	for (unsigned int left = dest->rivals; left != 0 && least != 0; left--) {
		rival = rival->next;
		if (*rival->ni_load + *rival->hop_load < least) {
			least = *rival->ni_load + *rival->hop_load;
			best = rival;
		}
	}
	dest->turn = best->next;
	return best;
}

/*
 * Report that a message which left from that NI, for nid through via, was never answered. The parts
 * of its path that have an alternative lose health. Queue's thread.
 */
void lnet_path_failed(struct lnet_dest *dest, uint32_t ni, o2_nid_t nid, o2_nid_t via);

#endif /* O2_LNET_DEST_H */
