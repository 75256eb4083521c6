/* SPDX-License-Identifier: BSD-3-Clause */
/* Recounts what a port keeps running totals of. */
#include "port_audit.h"

#include "port/port.h"

struct tally {
	uint32_t work, keys, get_reqs, rendezvous, put_dones;
	uint32_t bounce_bytes[2];
};

static void
tally_tx(struct tally *tally, const struct tx *tx)
{
	const struct rendezvous *rendezvous = &tx->rendezvous;

	tally->keys += rendezvous->keyed;
	if (rendezvous->bounce != NULL)
		tally->bounce_bytes[rendezvous->is_sink] += rendezvous->bounce_length;
	tally->rendezvous += tx->state == TX_AWAIT_SINK || tx->state == TX_OFFER_GET ||
	                     tx->state == TX_AWAIT_GET_DONE;
	tally->put_dones += tx->state == TX_OFFER_PUT || tx->state == TX_AWAIT_PUT_DONE;
}

static uint32_t
tally_list(struct tally *tally, const struct tx_list *list)
{
	const struct tx *tx;
	uint32_t count = 0;

	STAILQ_FOREACH(tx, list, entry) {
		tally_tx(tally, tx);
		count++;
	}
	return count;
}

static const char *
audit_conn(const struct conn *conn, struct tally *tally)
{
	uint32_t held[3] = {0};
	const struct rx_buffer *buffer;
	const struct tx *tx;

	tally->rendezvous = tally->put_dones = 0;
	tally_list(tally, &conn->in_flight);
	tally->work = tally_list(tally, &conn->filled);
	tally->work += tally_list(tally, &conn->sinks);
	tally->work += tally_list(tally, &conn->sources);
	LIST_FOREACH(tx, &conn->awaiting, awaiting)
		tally_tx(tally, tx);
	STAILQ_FOREACH(buffer, &conn->refusals, entry)
		tally->work++;
	for (uint32_t i = 0; i < conn->buffer_count; i++)
		held[conn->buffers[i].refund] += conn->buffers[i].form != RX_FREE;
	if (tally->work != conn->transfer_work)
		return "transfer_work differs from the rendezvous lists";
	if (held[REFUND_NOTHING] + held[REFUND_CREDIT] + held[REFUND_RESERVED] !=
	    conn->buffers_held)
		return "buffers_held differs from the buffers in use";
	if (!conn_can_post(conn))
		return NULL;
	if (conn->credits > conn->terms.depth)
		return "more send credits than the depth";
	if (conn->peer_credits + conn->owed + held[REFUND_CREDIT] + tally->put_dones !=
	    conn->terms.depth)
		return "the peer's credits do not add up to the depth";
	if (conn->reserved + held[REFUND_RESERVED] + tally->rendezvous + conn->abandoned !=
	    conn->terms.depth)
		return "reserved credits do not add up to the depth";
	if (conn->flushed != conn->posted && conn->queue->writer.conn != conn &&
	    conn->peer->send_turn != TURN_DUE)
		return "operations were posted, and no doorbell is to come";
	return NULL;
}

static const char *
audit_peer(const struct peer *peer)
{
	struct tally tally = {0};
	const struct conn *conn;
	const struct tx *tx;
	uint64_t bytes = 0;

	TAILQ_FOREACH(conn, &peer->conns, peer_entry) {
		const char *fault = audit_conn(conn, &tally);

		if (fault != NULL)
			return fault;
	}
	STAILQ_FOREACH(tx, &peer->waiting, entry)
		bytes += tx->pub.length;
	if (bytes != peer->waiting_bytes)
		return "waiting_bytes differs from the waiting list";
	if (!STAILQ_EMPTY(&peer->waiting) && !peer->watched && peer->send_turn != TURN_DUE)
		return "sends wait unseen by the deadline scan";
	if (STAILQ_EMPTY(&peer->ready) != (peer->deliver_turn == TURN_NONE))
		return "received messages wait on no list";
	if (tally.keys != peer->keys)
		return "a peer's keys differ from its sinks";
	if (memcmp(tally.bounce_bytes, peer->bounce_bytes, sizeof(tally.bounce_bytes)) != 0)
		return "a peer's bounce bytes differ from its transfers";
	return NULL;
}

static const char *
queue_audit(const struct o2_queue *queue)
{
	uint32_t responses = queue->responses_left;

	if (queue->repost.count != 0 || queue->outbox.count != 0)
		return "a call left a batch unflushed";
	for (uint32_t i = 0; i < queue->peers_end; i++) {
		const char *fault = audit_peer(&queue->peers[i]);

		if (fault != NULL)
			return fault;
		responses += queue->peers[i].responses_reserved;
	}
	if (queue->cq != NULL && responses != queue->ni->conf->responses)
		return "the reserved responses do not add up";
	return NULL;
}

/* The credits that are taken and not yet on the wire: by GET_REQs, and by an open SEND. */
static uint16_t
conn_credits_in_hand(const struct conn *conn)
{
	const struct tx *tx;
	uint16_t count = conn->queue->writer.conn == conn && conn->queue->writer.message != NULL;

	STAILQ_FOREACH(tx, &conn->sinks, entry)
		count += tx->state == TX_OFFER_GET;
	return count;
}

const char *
port_audit(const struct o2_port *port)
{
	const char *fault = NULL;

	for (uint32_t i = 0; fault == NULL && i < port->queue_count; i++)
		fault = queue_audit(port->queues[i]);
	return fault;
}

bool
port_credits_of(const struct o2_port *port, uint32_t tag, struct port_credits *credits)
{
	const struct conn *conn = NULL;

	for (uint32_t i = 0; conn == NULL && i < port->conf->queues; i++)
		conn = queue_find_conn(port->queues[i], tag);
	if (conn == NULL)
		return false;
	*credits = (struct port_credits){
		.open = conn->state == CONN_OPEN && STAILQ_EMPTY(&conn->peer->early),
		.depth = conn->terms.depth,
		.send = conn->credits + conn_credits_in_hand(conn),
		.owed = conn->owed,
		.withheld = conn->terms.depth - conn->peer_credits - conn->owed,
	};
	return true;
}
