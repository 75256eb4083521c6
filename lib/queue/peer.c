/* SPDX-License-Identifier: BSD-3-Clause */
/* A queue's table of peers. */
#include <string.h>

#include "common/eal_objects.h"
#include "internal.h"

void
peer_init(struct peer *peer, o2_nid_t nid)
{
	*peer = (struct peer){.nid = nid, .notice_slot.notice.nid = nid};
	STAILQ_INIT(&peer->waiting);
	STAILQ_INIT(&peer->responses);
	STAILQ_INIT(&peer->early);
	STAILQ_INIT(&peer->ready);
	TAILQ_INIT(&peer->open);
	TAILQ_INIT(&peer->conns);
}

struct peer *
peer_find(struct o2_queue *queue, o2_nid_t nid)
{
	int32_t position = rte_hash_lookup(queue->peer_table, &nid);

	return position >= 0 ? &queue->peers[position] : NULL;
}

struct peer *
peer_get(struct o2_queue *queue, o2_nid_t nid)
{
	int32_t position = rte_hash_lookup(queue->peer_table, &nid);

	if (likely(position >= 0))
		return &queue->peers[position];
	position = rte_hash_add_key(queue->peer_table, &nid);
	if (position < 0)
		return NULL;

	struct peer *peer = &queue->peers[position];

	peer_init(peer, nid);
	queue->peers_end = RTE_MAX(queue->peers_end, (uint32_t)position + 1);
	peer_watch(queue, peer);
	return peer;
}

void
peer_reclaim(struct o2_queue *queue, struct peer *peer)
{
	if (!TAILQ_EMPTY(&peer->conns) || peer->requests != 0 || peer == &queue->nobody)
		return;
	if (queue->last_peer == peer)
		queue->last_peer = &queue->nobody;
	rte_hash_del_key(queue->peer_table, &peer->nid);
	memset(peer, 0, sizeof(*peer));
}

static bool
has_open_conn(const struct peer *peer)
{
	const struct conn *conn;

	TAILQ_FOREACH(conn, &peer->open, open_entry)
		if (conn->state == CONN_OPEN)
			return true;
	return false;
}

void
peer_update_want(struct o2_queue *queue, struct peer *peer)
{
	struct mailbox *mailbox = &queue->channel.to_control;
	bool wanted = !STAILQ_EMPTY(&peer->waiting) && !has_open_conn(peer);

	if (wanted == peer->wanted)
		return;
	peer->wanted = wanted;
	mailbox_withdraw(mailbox, &peer->notice_slot);
	mailbox_post(mailbox, &peer->notice_slot, wanted ? NOTICE_WANTED : NOTICE_UNWANTED);
}

void
peer_fail_waiting(struct o2_queue *queue, struct peer *peer, int status)
{
	struct tx *tx;

	while ((tx = STAILQ_FIRST(&peer->waiting)) != NULL) {
		STAILQ_REMOVE_HEAD(&peer->waiting, entry);
		tx_complete(queue, tx, status);
	}
	peer->waiting_bytes = 0;
	peer_update_want(queue, peer);
}
