/* SPDX-License-Identifier: BSD-3-Clause */
/* A queue's table of peers. */
#include <string.h>

#include "common/eal_objects.h"
#include "internal.h"

void
peer_init(struct peer *peer, o2_nid_t nid, struct peer_traffic *traffic)
{
	*peer = (struct peer){.nid = nid, .traffic = traffic, .notice_slot.notice.nid = nid};
	traffic->tx_messages = traffic->tx_bytes = traffic->rx_messages = traffic->rx_bytes = 0;
	traffic->nid = nid;
	STAILQ_INIT(&peer->waiting);
	STAILQ_INIT(&peer->responses);
	STAILQ_INIT(&peer->early);
	STAILQ_INIT(&peer->ready);
	TAILQ_INIT(&peer->open);
	TAILQ_INIT(&peer->conns);
}

/* A stopping port keeps the cache empty, since a cached peer lets a request skip that check. */
static struct peer *
remember(struct o2_queue *queue, struct peer *peer)
{
	if (!ni_stopping(queue->ni))
		*recent_peer(queue, peer->nid) = peer;
	return peer;
}

struct peer *
peer_find(struct o2_queue *queue, o2_nid_t nid)
{
	int32_t position = rte_hash_lookup(queue->peer_table, &nid);

	return position >= 0 ? remember(queue, &queue->peers[position]) : NULL;
}

struct peer *
peer_get(struct o2_queue *queue, o2_nid_t nid)
{
	int32_t position = rte_hash_add_key(queue->peer_table, &nid);

	if (position < 0)
		return NULL;

	struct peer *peer = &queue->peers[position];

	/* The table gives a NID that it has already its old position. A free record is all zero. */
	if (peer->traffic != NULL)
		return remember(queue, peer);
	peer_init(peer, nid, &queue->traffic[position]);
	if ((uint32_t)position >= queue->peers_end)
		queue->peers_end = position + 1;
	peer_watch(queue, peer);
	return remember(queue, peer);
}

void
peers_forget_recent(struct o2_queue *queue)
{
	for (size_t i = 0; i < RTE_DIM(queue->recent_peers); i++)
		queue->recent_peers[i] = &queue->nobody;
}

void
peer_reclaim(struct o2_queue *queue, struct peer *peer)
{
	if (!TAILQ_EMPTY(&peer->conns) || peer->responses_reserved != 0 || peer == &queue->nobody)
		return;
	if (*recent_peer(queue, peer->nid) == peer)
		*recent_peer(queue, peer->nid) = &queue->nobody;
	rte_hash_del_key(queue->peer_table, &peer->nid);
	peer->traffic->nid = 0;
	memset(peer, 0, sizeof(*peer));
}

void
peer_update_sender(struct peer *peer)
{
	struct conn *conn = TAILQ_FIRST(&peer->open);

	/* Several connections take turns, which is requests_send()'s work. */
	if (conn == NULL || conn->state != CONN_OPEN || peer->retiring != 0 ||
	    (conn->queue->conns_per_peer != 1 && TAILQ_NEXT(conn, open_entry) != NULL))
		conn = NULL;
	peer->sender = conn;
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

void
peer_announce(struct o2_queue *queue, const struct peer *peer, enum queue_peer_change change,
              uint64_t incarnation, int status)
{
	struct queue_peer_event event = {change, status, peer->nid, incarnation,
	                                 has_open_conn(peer)};

	if (queue->hooks.peer_changed != NULL)
		queue->hooks.peer_changed(queue->hooks.arg, &event);
}

unsigned int
queue_read_traffic(const struct o2_queue *queue, uint32_t *cursor, struct o2_peer_traffic *traffic,
                   unsigned int count)
{
	unsigned int stored = 0;

	for (; stored < count && *cursor < queue->peers_end; ++*cursor) {
		const struct peer_traffic *peer = &queue->traffic[*cursor];

		traffic[stored] = (struct o2_peer_traffic){peer->nid,      peer->tx_messages,
		                                           peer->tx_bytes, peer->rx_messages,
		                                           peer->rx_bytes, {0}};
		stored += traffic[stored].nid != 0;
	}
	return stored;
}
