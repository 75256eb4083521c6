/* SPDX-License-Identifier: BSD-3-Clause */
/* The control step's table of peers, and what is done to all of a peer's connections at once. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "common/eal_objects.h"
#include "internal.h"

int
peers_init(struct connd *connd)
{
	uint32_t size = eal_nid_table_size(connd->conf->max_peers);

	TAILQ_INIT(&connd->due);
	TAILQ_INIT(&connd->deferred);
	TAILQ_INIT(&connd->idle);
	connd->peer_table = eal_nid_table_create(size, connd, SOCKET_ID_ANY);
	connd->peers = calloc(size, sizeof(*connd->peers));
	connd->published = calloc(size, sizeof(*connd->published));
	return connd->peer_table != NULL && connd->peers != NULL && connd->published != NULL
	               ? 0
	               : -ENOMEM;
}

void
peers_fini(struct connd *connd)
{
	rte_hash_free(connd->peer_table);
	free(connd->peers);
	free(connd->published);
}

struct cm_peer *
cm_peer_find(struct connd *connd, o2_nid_t nid)
{
	int32_t position = rte_hash_lookup(connd->peer_table, &nid);

	return position >= 0 ? &connd->peers[position] : NULL;
}

/* Free an idle peer's record. That must wait while a notice about it is still unsent. */
static bool
reclaim(struct connd *connd, struct cm_peer *peer)
{
	if (peer == NULL || notice_is_pending(&peer->notice_slot))
		return false;
	peer_move(peer, NULL, NULL);
	rte_hash_del_key(connd->peer_table, &peer->info.nid);
	memset(peer, 0, sizeof(*peer));
	peer_publish(connd, peer);
	connd->peer_count--;
	COUNT(connd, peers_reclaimed);
	return true;
}

struct cm_peer *
cm_peer_get(struct connd *connd, o2_nid_t nid)
{
	struct cm_peer *peer = cm_peer_find(connd, nid);

	if (peer != NULL)
		return peer;
	if (connd->peer_count == connd->conf->max_peers &&
	    !reclaim(connd, TAILQ_FIRST(&connd->idle)))
		return NULL;

	int32_t position = rte_hash_add_key(connd->peer_table, &nid);

	if (position < 0)
		return NULL;
	peer = &connd->peers[position];
	/* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): the table is never NULL. */
	peer->info.nid = peer->notice_slot.notice.nid = nid;
	peer->info.home = ni_home(connd->ni, nid);
	TAILQ_INIT(&peer->attempts);
	connd->peer_count++;
	if ((uint32_t)position >= connd->peers_end)
		connd->peers_end = position + 1;
	return peer;
}

/* Free the records that have been idle for peer_idle seconds. */
unsigned int
peers_reclaim_idle(struct connd *connd)
{
	struct cm_peer *peer;
	unsigned int count = 0;

	while ((peer = TAILQ_FIRST(&connd->idle)) != NULL && peer->idle_until <= connd->now &&
	       reclaim(connd, peer))
		count++;
	return count;
}

void
peer_move(struct cm_peer *peer, struct cm_peer_list *list, struct cm_peer *next)
{
	if (peer->list != NULL)
		TAILQ_REMOVE(peer->list, peer, entry);
	peer->list = list;
	if (next != NULL)
		TAILQ_INSERT_BEFORE(next, peer, entry);
	else if (list != NULL)
		TAILQ_INSERT_TAIL(list, peer, entry);
}

struct attempt_counts
peer_count_attempts(const struct cm_peer *peer)
{
	struct attempt_counts counts = {.least_depth = O2IB_MAX_DEPTH};
	const struct attempt *attempt;

	TAILQ_FOREACH(attempt, &peer->attempts, peer_entry) {
		bool passive = attempt->shared.passive;

		counts.all++;
		counts.receives += attempt->shared.receives;
		if (attempt->state < STATE_ESTABLISHED) {
			counts.dialling += !passive;
			counts.accepting += passive;
		} else if (attempt->state == STATE_ESTABLISHED) {
			counts.established++;
			counts.least_depth =
				RTE_MIN(counts.least_depth, attempt->shared.terms.depth);
		} else {
			bool dead_dial = !passive && !attempt->was_established;

			/* Messages that the application holds must not keep their peer from a
			 * redial. */
			counts.dying += dead_dial || attempt->state != STATE_HELD;
			counts.dead_dials += dead_dial;
		}
	}
	return counts;
}

void
peer_close_all(struct connd *connd, struct cm_peer *peer, enum notice_kind how, int status)
{
	struct attempt *attempt, *next;

	for (attempt = TAILQ_FIRST(&peer->attempts); attempt != NULL; attempt = next) {
		next = TAILQ_NEXT(attempt, peer_entry);
		if (attempt_is_live(attempt))
			attempt_close(connd, attempt, how, status);
	}
}

void
peers_close_all(struct connd *connd, enum notice_kind how, int status, const char *why)
{
	for (uint32_t i = 0; i < connd->peers_end; i++) {
		struct cm_peer *peer = &connd->peers[i];

		if (peer->info.nid == 0 || peer->list == &connd->idle)
			continue;
		peer_set_error(peer, status, "%s", why);
		peer_close_all(connd, peer, how, status);
		peer_reconsider(connd, peer);
	}
}

bool
peer_close_stale(struct connd *connd, struct cm_peer *peer, uint64_t incarnation)
{
	struct attempt *attempt;
	const char *why = NULL;

	TAILQ_FOREACH(attempt, &peer->attempts, peer_entry) {
		/* A dial learns its peer's incarnation only with the CONNACK. */
		bool has_terms = attempt->shared.passive || attempt->state == STATE_ESTABLISHED;

		if (!attempt_is_live(attempt) || !has_terms ||
		    attempt->shared.terms.incarnation == incarnation)
			continue;
		if (why == NULL)
			why = duplicate_on_eviction(connd, peer, attempt->shared.terms.incarnation,
			                            incarnation);
		peer_set_error(peer, -ESTALE, "%s", why);
		COUNT(connd, conns_stale);
		attempt_close(connd, attempt, NOTICE_CLOSE, -ESTALE);
	}
	return why != NULL;
}

void
peer_fail_sends(struct connd *connd, o2_nid_t nid, int status)
{
	struct queue_end *home = home_of(connd, nid);
	struct mailbox *mailbox = &home->queue.channel->to_queue;
	struct cm_peer *peer = cm_peer_find(connd, nid);
	struct notice_slot *notice_slot = peer != NULL ? &peer->notice_slot : &home->refusal;

	/*
	 * All NIDs without a record share one notice, so try to send the last one first. If it is
	 * overwritten all the same, the queue asks again when a send expires.
	 */
	if (peer == NULL)
		mailbox_flush(mailbox);
	notice_slot->notice.nid = nid;
	notice_slot->notice.status = status;
	mailbox_post(mailbox, notice_slot, NOTICE_FAIL_SENDS);
}
