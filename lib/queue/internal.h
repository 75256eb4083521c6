/* SPDX-License-Identifier: BSD-3-Clause */
/* How the files of lib/queue call each other. */
#ifndef O2_QUEUE_INTERNAL_H
#define O2_QUEUE_INTERNAL_H

#include "common/nanotime.h"
#include "queue.h"

/* Two neighbouring 64-bit members, for loops where one store in place of two counts. */
typedef uint64_t word_pair __attribute__((vector_size(16), aligned(4), may_alias));

/* submit.c: from the application to a peer's waiting list */
unsigned int submit_from_inbox(struct o2_queue *queue);

/* push.c: whose turn it is */
void queue_push(struct o2_queue *queue);

/* send.c: from waiting lists to the wire */
/* Send as many as there are credits for. False if it must try again at the next poll. */
bool requests_push(struct o2_queue *queue, struct peer *peer);
void request_fields(struct o2_queue *queue, struct tx *tx, struct lnet_fields *fields);
/* Write an IMMEDIATE's headers. Returns the whole message's length. */
uint32_t immediate_encode(const struct conn *conn, struct o2ib_immediate *message,
                          const struct lnet_fields *fields);

/* inspect.c */
void conn_record(const struct conn *conn, bool outgoing, const void *message, uint32_t length);
/* Give an outgoing message its checksum, and record it, as configured. */
void conn_inspect(const struct conn *conn, void *message, uint32_t length);

/* respond.c: ACKs and REPLYs that we send */
struct request *request_get(struct o2_queue *queue, struct slot *slot,
                            const struct lnet_fields *fields);
void request_put(struct o2_queue *queue, struct request *request);
/* Queue the response, for length bytes or ACK_UNMATCHED, or free the request if none is due. */
void respond(struct o2_queue *queue, struct request *request, uint32_t length);
/* Send as many as there are credits for. False if it must try again at the next poll. */
bool responses_push(struct o2_queue *queue, struct peer *peer);
void response_drop(struct o2_queue *queue, struct request *request, int status);

/* receive.c: from the wire to ready lists and waiting descriptors */
unsigned int receive_completions(struct o2_queue *queue);
/* Act on the early messages whose turn has come, and on all those of leaving, if not NULL. */
void receive_early(struct peer *peer, const struct conn *leaving);
void repost_flush(struct o2_queue *queue);

/* deliver.c and settle.c: from ready lists to the application, and its verdicts */
enum verdict {
	VERDICT_DELIVERED, /* an inline PUT */
	VERDICT_DROPPED,
	VERDICT_ACCEPTED, /* with a descriptor for the bulk data */
};

struct settlement {
	struct slot *slot;
	struct request *request;
	struct tx *tx;
	uint32_t length;
	uint32_t verdict; /* enum verdict */
};

unsigned int deliver(struct o2_queue *queue, struct o2_rx *rxs, unsigned int count);
/* Answer a ping or a push. False if the message is neither, or cannot be answered yet. */
bool deliver_to_port(struct o2_queue *queue, struct slot *slot, const struct lnet_fields *fields);
void settle(struct o2_queue *queue, const struct settlement *settlement);
void message_drop(struct o2_queue *queue, struct slot *slot, struct request *request);
/* Be done with a request that gets no data, answering a rendezvous if it is one. */
void slot_refuse(struct slot *slot);
/* The same for a rendezvous that we fail: its answer carries the status. */
void slot_fail(struct slot *slot, int status);

/*
 * source.c and sink.c: the two halves of a rendezvous. A push is false if it had to wait. A handler
 * of a message returns NULL and takes the slot, or returns how the message breaks the protocol.
 */
bool source_is_possible(const struct o2_queue *queue, const struct tx *tx);
/* Send PUT_REQ into message, which send_begin gave. */
void source_announce(struct conn *conn, struct tx *tx, void *message,
                     const struct lnet_fields *fields);
const char *source_on_put_ack(struct conn *conn, struct slot *slot);
const char *source_on_put_nak(struct conn *conn, struct slot *slot);
void source_serve_get(struct slot *slot, struct tx *tx, uint32_t length);
bool sources_push(struct conn *conn);

bool sink_suits_get_req(const struct conn *conn, const struct tx *tx);
void sink_start_get(struct conn *conn, struct tx *tx);
void sink_accept_put(struct slot *slot, struct tx *tx, uint32_t length);
const char *sink_on_done(struct conn *conn, struct slot *slot);
/* The key is dead: hand the data over. */
void sink_finish(struct o2_queue *queue, struct tx *tx);
bool sinks_push(struct conn *conn);

/* complete.c: descriptors that wait, and their way back */
uint64_t tx_cookie(struct o2_queue *queue, struct tx *tx);
struct tx *tx_by_cookie(const struct o2_queue *queue, uint64_t cookie);
void tx_await(struct conn *conn, struct tx *tx, enum tx_step step);
void tx_stop_awaiting(struct tx *tx);
/* NULL unless the cookie names a descriptor that awaits this step on this connection. */
struct tx *tx_take_awaiting(struct conn *conn, uint64_t cookie, enum tx_step step);
/* It completes with the operation just posted. */
void tx_in_flight(struct conn *conn, struct tx *tx, enum tx_step step);
/* False while the pool, or the peer's share of it, has no room. */
bool tx_take_bounce(struct conn *conn, struct tx *tx);
/* Its data has gone: complete it, or wait for its ACK. */
void tx_sent(struct conn *conn, struct tx *tx);
void tx_acked(struct o2_queue *queue, struct tx *tx, uint32_t length);
/* It is on no list. Frees what it holds, and returns it to its submitter. */
void tx_complete(struct o2_queue *queue, struct tx *tx, int status);
void conn_ops_completed(struct conn *conn, uint32_t done);

/* deadline.c */
#define SCAN_INTERVAL (50 * MILLISECOND)
void deadlines_scan(struct o2_queue *queue);

/* forward.c: rings between queues */
void outbox_add(struct o2_queue *queue, struct o2_queue *to, struct tx *tx);
void outbox_flush(struct o2_queue *queue);
unsigned int feed_step(struct o2_queue *queue);
unsigned int feed_collect(struct o2_queue *client, struct o2_rx *rxs, unsigned int count);
bool feed_has_messages(const struct o2_queue *client);
bool feed_can_move(const struct o2_queue *queue);
void feed_return(struct settlement *settlement);
void feed_fini(struct feed *feed);
void feed_wake_feeders(struct o2_queue *client);

/* Whether a request is a ping or a push, which the port answers by itself. */
static inline bool
is_for_port(uint32_t portal, uint64_t match_bits)
{
	return portal == O2_PING_PORTAL && match_bits == O2_PING_MATCH_BITS;
}

/* One peer may hold a quarter of the queue's "responses". */
static inline bool
peer_requests_full(const struct o2_queue *queue, const struct peer *peer)
{
	return peer->requests >= queue->ni->conf->responses / 4;
}

/* Have the deadline scan look at the peer. */
static inline void
peer_watch(struct o2_queue *queue, struct peer *peer)
{
	if (unlikely(!peer->watched)) {
		peer->watched = true;
		TAILQ_INSERT_TAIL(&queue->watched, peer, watch_entry);
	}
}

/* Have the next queue_push() send for the peer. */
static inline void
peer_schedule(struct o2_queue *queue, struct peer *peer)
{
	if (peer->push_turn == TURN_DUE)
		return;
	if (unlikely(peer->push_turn == TURN_BLOCKED))
		TAILQ_REMOVE(&queue->blocked, peer, push_entry);
	peer->push_turn = TURN_DUE;
	TAILQ_INSERT_TAIL(&queue->to_push, peer, push_entry);
}

/* Something has joined one of the connection's rendezvous lists. */
static inline void
conn_add_transfer_work(struct conn *conn)
{
	conn->transfer_work++;
	peer_schedule(conn->queue, conn->peer);
}

/*
 * Whether credits should go back without waiting for other traffic. Below the high-water mark
 * they do if the peer is stuck: altogether, or for requests once we have none left to hand over.
 */
static inline bool
conn_credits_due(const struct conn *conn)
{
	if (conn->owed >= conn->owed_limit)
		return true;
	if (conn->peer_credits > conn->kept_credits || conn->owed == 0)
		return false;
	return conn->peer_credits == 0 || STAILQ_EMPTY(&conn->peer->ready);
}

static inline void
conn_check_credits(struct conn *conn)
{
	if (unlikely(conn_credits_due(conn)))
		peer_schedule(conn->queue, conn->peer);
}

/* Post the message that send_begin gave room for, with all the credits that we owe. */
static inline void
conn_post(struct conn *conn, void *message, uint32_t length)
{
	struct o2_queue *queue = conn->queue;

	((uint8_t *)message)[offsetof(struct o2ib_header, credits)] = conn->owed;
	conn->peer_credits += conn->owed;
	conn->owed = 0;
	if (unlikely(conn->inspected))
		conn_inspect(conn, message, length);
	conn->posted++;
	COUNT(queue, tx_wire_messages);
	queue->burst.send_end(conn->qp, length);
}

/* Give a buffer back to the driver, by the end of the present API call. */
static inline void
slot_free(struct o2_queue *queue, struct slot *slot)
{
	struct repost_batch *batch = &queue->repost;
	struct conn *conn = slot->conn;

	O2_ASSERT(conn->queue == queue);
	if (unlikely(batch->conn != conn || batch->count == QUEUE_BURST)) {
		if (batch->count != 0)
			repost_flush(queue);
		batch->conn = conn;
	}
	batch->ids[batch->count++] = slot->id;
	batch->refunds[slot->refund]++;
	slot->refs = 0;
	slot->entry.stqe_next = conn->free_slots;
	conn->free_slots = slot;
}

/* One of the slot's messages is settled. */
static inline void
slot_put(struct o2_queue *queue, struct slot *slot)
{
	if (--slot->refs == 0)
		slot_free(queue, slot);
}

/*
 * Whether a client queue may still hand a descriptor to a data queue. If so, no data queue finishes
 * its stop until the present call has ended.
 */
static inline bool
client_begin_handover(struct o2_queue *client)
{
	client->handing_over = true;
	return !client->ni->stopping;
}

/* Every API call ends with this, so that nothing lingers in a batch. */
static inline void
queue_flush_batches(struct o2_queue *queue)
{
	if (queue->repost.count != 0)
		repost_flush(queue);
	if (unlikely(queue->outbox.count != 0))
		outbox_flush(queue);
	if (unlikely(queue->cq == NULL))
		atomic_store_explicit(&queue->handing_over, false, memory_order_release);
	else if (unlikely(mailbox_has_pending(&queue->channel.to_control)))
		mailbox_flush(&queue->channel.to_control);
}

#endif /* O2_QUEUE_INTERNAL_H */
