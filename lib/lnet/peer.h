/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The node's table of peers: which NIDs belong to one remote node, and how healthy each is.
 *
 * Writers hold the node's lock. Readers need none: they read the atomic members between
 * lnet_read_begin() and lnet_read_retry(). A freed record stays a record of its type, so a reader
 * that races with a writer follows stale pointers at worst, and then tries again. Members that are
 * not atomic are only for holders of the lock.
 */
#ifndef O2_LNET_PEER_H
#define O2_LNET_PEER_H

#include "lnet.h"

/* One NID of a peer. */
struct lnet_peer_ni {
	void *slab_link;
	_Atomic o2_nid_t nid;
	_Atomic(struct lnet_peer_ni *) chain; /* the next in its hash bucket */
	_Atomic(struct lnet_peer *) peer;
	_Atomic(struct lnet_peer_ni *) next; /* the peer's next NID */
	_Atomic bool up;                     /* its status, as the peer last reported it */
	_Atomic bool listed;                 /* false: it is only a name, and gets no traffic */
	_Atomic bool named;                  /* a sender names the peer so, so it must stay */
	_Atomic bool was_connected;
	_Atomic bool abandoned; /* it was down, and the node has failed what waited for it */
	struct lnet_health health;
	struct lnet_preference preference;
	uint64_t claim;       /* if not 0, it is to be the primary NID; the lowest claim wins */
	uint64_t incarnation; /* of its latest connection */
	uint64_t connections; /* a bit for each local NI that is connected to it */
	bool reported_down;   /* that is news, and a ping is to confirm it */
	bool unverified;      /* it has left the list, and a ping is to ask who has it now */
	uint64_t abandon_at;  /* unless that ping is answered by then; or 0 */
	struct lnet_gateway *gateway; /* if routes name it; then it is never freed */
};

/* A remote node. */
struct lnet_peer {
	void *slab_link;
	_Atomic o2_nid_t primary; /* 0 while the record is free */
	_Atomic(struct lnet_peer_ni *) nis;
	_Atomic uint32_t flags;   /* O2_LNET_PEER_MULTI_RAIL, _CONFIGURED and _DISCOVERED */
	_Atomic uint32_t version; /* changes with anything that a choice of path depends on */
	_Atomic uint32_t acked_sequence; /* of the latest of our pushes that it ACKed, or 0 */
	_Atomic o2_nid_t source; /* the NID that sends to it while it does not know the others */
	_Atomic bool recent;     /* it was used since the last search for a record to reclaim */
	struct o2_large_nid large_primary; /* all zero unless its own name is a large NID */

	/* Discovery and recovery, which the main queue carries out when the timer expires. */
	struct o2_lnet *lnet;
	struct lnet_timer timer;
	bool wants_ping;
	uint32_t misses;        /* pings and pushes that failed in a row */
	uint64_t next_exchange; /* after a failure, no ping or push starts before this */
	uint64_t busy_until;    /* one is in flight, and will have ended by then */
	uint64_t heard_at;      /* when it last answered, or the record was made */
	struct lnet_pair heard; /* the pair that its latest ping data came over */
};

#define LNET_PEER_NI_FOREACH(ni, owner) for ((ni) = (owner)->nis; (ni) != NULL; (ni) = (ni)->next)

/* tend is what a peer's timer calls. After a failure too, the caller ends with lnet_peers_fini().
 */
bool lnet_peers_init(struct o2_lnet *lnet, void (*tend)(struct lnet_timer *timer));
void lnet_peers_fini(struct o2_lnet *lnet);

/* NULL if the table lacks nid. For a reader or a writer. */
struct lnet_peer_ni *lnet_peer_find(const struct o2_lnet *lnet, o2_nid_t nid);

/* Store every NID of the peer that has nid, nid first. Returns how many. Takes no lock. */
unsigned int lnet_peer_nids(const struct o2_lnet *lnet, o2_nid_t nid,
                            o2_nid_t nids[O2_LNET_PEER_NIDS]);

/* Whether the node knows which peer nid belongs to. Takes no lock. */
bool lnet_peer_is_known(const struct o2_lnet *lnet, o2_nid_t nid);

/* The caller holds the node's lock for all that follow. */

/* Announce a change to the peer, before making it. */
void lnet_peer_changing(struct lnet_peer *peer);

/* Have the main queue look at the peer by that time. */
void lnet_peer_schedule(struct lnet_peer *peer, uint64_t when);

/* Find nid, or make it a peer of its own. A full table gives up an idle peer, or returns NULL. */
struct lnet_peer_ni *lnet_peer_get(struct o2_lnet *lnet, o2_nid_t nid);

/* Give the peer a NID that is not in the table. NULL if the table or the peer is full. */
struct lnet_peer_ni *lnet_peer_add_nid(struct lnet_peer *peer, o2_nid_t nid);

/* Move a NID to another peer, and free its old peer if that is left empty. False if to is full. */
bool lnet_peer_move_nid(struct lnet_peer_ni *ni, struct lnet_peer *to);

/* Make a NID a peer of its own, of which nothing is known yet. False if the table is full. */
bool lnet_peer_split_nid(struct lnet_peer_ni *ni);

/* Free a NID that is no gateway, and its peer if that is left empty. */
void lnet_peer_free_nid(struct lnet_peer_ni *ni);

/* Forget what is known of a peer. Its gateways' NIDs become peers of their own. */
void lnet_peer_forget(struct lnet_peer *peer);

/* Choose the primary NID: the lowest claim, or else preferred if the peer has it. */
void lnet_peer_rename(struct lnet_peer *peer, o2_nid_t preferred);

bool lnet_peer_is_gateway(const struct lnet_peer *peer);

/* The first peer at or after *index, which is moved past it. NULL after the last. */
struct lnet_peer *lnet_peer_next(const struct o2_lnet *lnet, uint32_t *index);

#endif /* O2_LNET_PEER_H */
