/* SPDX-License-Identifier: BSD-3-Clause */
/* How the files of lib/queue call each other. README.md says what each of them does. */
#ifndef O2_QUEUE_INTERNAL_H
#define O2_QUEUE_INTERNAL_H

#include "common/nanotime.h"
#include "common/word_pair.h"
#include "queue.h"

/* The inline paths copy neighbouring members as one word, between our structs and the wire. */
static_assert(BYTE_ORDER == LITTLE_ENDIAN, "DPDK's platforms are all little-endian");

/* conn.c: a connection's life */
void conn_handle_notice(struct o2_queue *queue, const struct notice *notice);
/* Stop posting, and have control close the connection. why is a static string, or NULL. */
void conn_stop(struct conn *conn, int status, const char *why);
/* The same, for a peer that broke the protocol. */
void conn_violated(struct conn *conn, const char *why) __attribute__((cold));
/* Close a connection on which a message found no buffer, and ignore its later messages. */
void conn_overrun(struct conn *conn) __attribute__((cold));
/* Set receives_plainly, after a change to what that depends on. */
void conn_update_plainly(struct conn *conn);
/* The driver reported FAB_WC_ERROR. */
void conn_failed(struct conn *conn, int status);
/* Send a NOOP on each of the peer's open connections that is not brand new. */
void conns_probe(struct o2_queue *queue, struct peer *peer);
/* Take the next step for the connections that are lingering, draining or reclaiming. */
void conns_advance_closing(struct o2_queue *queue, bool cq_empty);
/* A connection in CONN_HELD has no buffers left. It must not be touched after this. */
void conn_release(struct conn *conn);

/* peer.c: the table of peers */
void peer_init(struct peer *peer, o2_nid_t nid, struct peer_traffic *traffic);
struct peer *peer_find(struct o2_queue *queue, o2_nid_t nid);
/* Find or create a record. NULL if the table is full. */
struct peer *peer_get(struct o2_queue *queue, o2_nid_t nid);
/* Free the record if nothing refers to it. Only the deadline scan does, so others can hold one. */
void peer_reclaim(struct o2_queue *queue, struct peer *peer);
/* Empty the cache of recent peers. */
void peers_forget_recent(struct o2_queue *queue);
/* Set peer->sender, after a change to its connections. */
void peer_update_sender(struct peer *peer);
/* Tell control if the peer's need for a connection has changed. */
void peer_update_want(struct o2_queue *queue, struct peer *peer);
/* Fail every request that has not been sent. */
void peer_fail_waiting(struct o2_queue *queue, struct peer *peer, int status);
/* Call the hook peer_changed, if there is one. */
void peer_announce(struct o2_queue *queue, const struct peer *peer, enum queue_peer_change change,
                   uint64_t incarnation, int status);

/* submit.c: from the application to the writer, or to a peer's waiting list */
unsigned int submit_from_inbox(struct o2_queue *queue);
/* 0, or why no request can go to nid by way of hop. */
int check_destination(const struct o2_queue *queue, o2_nid_t nid, o2_nid_t hop);

/* writer.c: post what the writer holds, if it is bound. The caller sees to the doorbell. */
void writer_finish(struct o2_queue *queue);

/* turn.c: give each peer on queue->to_send its turn to send, and write the doorbells */
void queue_take_turns(struct o2_queue *queue);

/* send.c: from a waiting list to the wire */
/* Send as many as there are credits for. False if it must try again at the next poll. */
bool requests_send(struct o2_queue *queue, struct peer *peer);
/* The header of a request that goes by rendezvous. This gives the descriptor a cookie. */
void request_header(struct o2_queue *queue, struct tx *tx, struct lnet_fields *fields);
/* Bind the writer for a message in transit. False if that cannot travel inline. */
bool transit_bind(struct o2_queue *queue, struct conn *conn, const struct lnet_fields *header);

/* inspect.c: checksums and capture */
void conn_record(const struct conn *conn, bool outgoing, const void *message, uint32_t length);
/* Give an outgoing message its checksum, and record it, as configured. */
void conn_inspect(const struct conn *conn, void *message, uint32_t length);

/* respond.c: the ACKs and REPLYs that wait to be sent */
/* Turn a request's reservation into a record. Its length is the whole of the request's. */
struct response *response_create(struct o2_queue *queue, const struct rx_buffer *buffer,
                                 const struct pack_record *record);
/* Queue the response, for length bytes or ACK_UNMATCHED; or free it if none can be sent. */
void response_queue(struct o2_queue *queue, struct response *response, uint32_t length);
/* Free the record and its reservation. */
void response_free(struct o2_queue *queue, struct response *response);
/* The same for one that is on no list and will never be sent. Its source fails with status. */
void response_drop(struct o2_queue *queue, struct response *response, int status);
/* Send as many as there are credits for. False if it must try again at the next poll. */
bool responses_send(struct o2_queue *queue, struct peer *peer);
/* The slow half of response_unreserve(). */
void responses_unstall(struct o2_queue *queue, struct peer *freed_by);

/* receive.c: from the driver's completions to whatever waits for them */
void receive_completions(struct o2_queue *queue, const struct fab_wc *wcs, int count);
/* Act on the early messages whose turn has come, and on all those of leaving, if not NULL. */
void receive_early(struct peer *peer, const struct conn *leaving);
/* Read the LNet header of a message. record matters only in a pack. Returns its payload. */
const void *message_decode(const struct rx_buffer *buffer, const struct pack_record *record,
                           struct lnet_fields *fields);

/* match.c: from received ACKs and REPLYs to the descriptors that wait for them */
/* Complete this queue's descriptors. Returns the queue that the next response is for, or NULL. */
struct o2_queue *responses_match(struct o2_queue *queue, struct rx_buffer *buffer);
/* Every response in a buffer of this queue is matched: be done with the buffer. */
void responses_finish(struct o2_queue *queue, struct rx_buffer *buffer);

/* relay.c: responses that arrive on another queue than their descriptor's */
/* Deal with a buffer of responses that this queue has received. */
void responses_receive(struct o2_queue *queue, struct rx_buffer *buffer);
/* In an inbox, the lowest bit of a pointer tells a relayed buffer from a descriptor. */
#define RELAY_MARK 1U
void relay_arrive(struct o2_queue *queue, void *marked);
/* The queue is about to be destroyed: send the buffers in its inbox back to their own queues. */
void relay_return_all(struct o2_queue *queue);

/* deliver.c: from a peer's ready list to the application */
/* Fill rxs from stored up to count. Returns how many it then holds. */
unsigned int deliver(struct o2_queue *queue, struct o2_rx *rxs, unsigned int stored,
                     unsigned int count);

/* transit.c: describe a buffer for another node in rx. False if it was malformed, and is freed. */
bool transit_describe(struct o2_queue *queue, struct rx_buffer *buffer, struct o2_rx *rx);

/* ping.c: the requests that a port answers by itself */
/* Whether a request is a ping, or a discovery push that no node takes. */
bool ping_is_for_port(const struct o2_queue *queue, const struct lnet_fields *request);
/* Answer a lone request now, ahead of those that wait for the application, if it is the port's. */
bool ping_answer_early(struct o2_queue *queue, struct rx_buffer *buffer);
/* Answer and settle a ping or a discovery push, for which a response is reserved. */
void ping_answer(struct o2_queue *queue, struct rx_buffer *buffer, const struct rx_place *place);
/* The bytes that answer a ping. */
const void *ping_data(const struct o2_queue *queue);

/* settle.c: what the application decides about a message */
enum settle_action {
	SETTLE_DELIVERED, /* it has read an inline PUT */
	SETTLE_DROPPED,
	SETTLE_ACCEPTED, /* it gives a descriptor for the bulk data, or for a REPLY */
};

struct settlement {
	struct rx_place place;
	struct tx *tx;
	uint32_t length; /* the bytes that it takes or gives */
	uint32_t action; /* enum settle_action */
};

/* False if the message was not unsettled, which is reported as a misuse of call. */
bool settle(struct o2_queue *queue, const struct settlement *settlement, const char *call);
/* Be done with a message, and with its buffer if that holds no other. It must be unsettled. */
void message_consume(struct o2_queue *queue, struct rx_buffer *buffer,
                     const struct rx_place *place);
/* Settle a message as unmatched. */
void message_drop(struct o2_queue *queue, struct rx_buffer *buffer, const struct rx_place *place);
/* A pack's records from bad on cannot be read: end the pack there. */
void pack_cut_short(struct o2_queue *queue, struct rx_buffer *buffer,
                    const struct pack_record *bad);

/*
 * source.c and sink.c: the two halves of a rendezvous. A function that sends returns false if it
 * had to wait. One that handles a message returns NULL and takes its buffer, or else returns how
 * the message breaks the protocol.
 */
/* 0, or why the descriptor's data cannot be the source of an RDMA WRITE. */
int source_check(const struct o2_queue *queue, const struct tx *tx);
/* Send the PUT_REQ of a PUT or a REPLY. The connection has the credits for it. */
bool source_announce(struct conn *conn, struct tx *tx, const struct lnet_fields *fields);
const char *source_on_put_ack(struct conn *conn, struct rx_buffer *buffer);
const char *source_on_put_nak(struct conn *conn, struct rx_buffer *buffer);
void source_serve_get(struct rx_buffer *buffer, struct tx *tx, uint32_t length);
/* Fail a source that has written nothing, and keep its connection. False if that is too late. */
bool source_abandon(struct conn *conn, struct tx *tx);
/* Answer a PUT_REQ, a GET_REQ or a PUT_ACK with this status in place of data, and free it. */
void rendezvous_refuse(struct rx_buffer *buffer, int status);
bool sources_send(struct conn *conn);

enum get_form {
	GET_AS_IMMEDIATE,
	GET_AS_GET_REQ,
	GET_LATER, /* it needs a GET_REQ, and too many are under way */
};

enum get_form sink_get_form(const struct conn *conn, const struct tx *tx);
void sink_start_get(struct conn *conn, struct tx *tx);
void sink_accept_put(struct rx_buffer *buffer, struct tx *tx, uint32_t length);
const char *sink_on_done(struct conn *conn, struct rx_buffer *buffer);
/* The sink's key is dead: hand its data over. */
void sink_finish(struct o2_queue *queue, struct tx *tx);
bool sinks_send(struct conn *conn);

/* complete.c: descriptors that wait, and their way back to the application */
/* The descriptor's cookie, which it gets now if it has none. */
uint64_t tx_cookie(struct o2_queue *queue, struct tx *tx);
/* Take a rendezvous off conn->awaiting. NULL unless the cookie names one there in this state. */
struct tx *tx_take_awaiting(struct conn *conn, uint64_t cookie, enum tx_state state);
/* The descriptor completes with the operation that was just posted. */
void tx_in_flight(struct conn *conn, struct tx *tx, enum tx_state state);
/* False while the bounce pool, or the peer's share of it, has no room. */
bool tx_take_bounce(struct conn *conn, struct tx *tx);
/* A source's part is over: complete it, or wait for its ACK. */
void tx_written(struct conn *conn, struct tx *tx);
/* Free what a descriptor on no list holds, and return it to its submitter. */
void tx_complete(struct o2_queue *queue, struct tx *tx, int status);
/* The slow half of tx_return(). */
void tx_return_elsewhere(struct o2_queue *queue, struct tx *tx);
/* Complete the first batch of conn->in_flight, one descriptor at a time. */
void tx_finish_batch(struct conn *conn);

/* deadline.c */
#define SCAN_INTERVAL (50 * MILLISECOND)
void deadlines_scan(struct o2_queue *queue);
/* Start the "timeout_ms" of a descriptor that has one, at *now. While that is 0, read the clock. */
void deadline_start(struct o2_queue *queue, struct tx *tx, uint64_t *now);

/* forward.c: rings between queues */
void outbox_add(struct o2_queue *queue, struct o2_queue *to, struct tx *tx);
void outbox_flush(struct o2_queue *queue);
/* A data queue's part: apply the client's settlements, and pass it more messages. */
unsigned int forward_step(struct o2_queue *queue);
bool forward_can_move(const struct o2_queue *queue);
void forward_fini(struct rx_forward *forward);
/* A client queue's part. */
unsigned int forward_collect(struct o2_queue *client, struct o2_rx *rxs, unsigned int count);
bool forward_has_messages(const struct o2_queue *client);
/* Pass a settlement to the queue that holds the message. False if none forwards to the client. */
bool forward_settlement(struct o2_queue *client, const struct o2_rx *rx,
                        const struct settlement *settlement);
void forward_wake_forwarders(struct o2_queue *client);

/* setup.c: from now on, no other queue relays responses to this one */
void queue_leave_group(struct o2_queue *queue);

/* Whether a request is a ping or a discovery push. */
static inline bool
is_ping_or_push(uint32_t portal, uint64_t match_bits)
{
	return match_bits == O2_PING_MATCH_BITS && portal == O2_PING_PORTAL;
}

/* The cache entry in which a peer's record may be. The multiplier spreads neighbouring addresses.
 */
static inline struct peer **
recent_peer(struct o2_queue *queue, o2_nid_t nid)
{
	return &queue->recent_peers[(uint32_t)nid * 0x9e3779b1U >> (32 - RECENT_PEER_BITS)];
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

/* Give the peer a turn to send, at the next doorbell or poll. */
static inline void
peer_schedule(struct o2_queue *queue, struct peer *peer)
{
	if (peer->send_turn == TURN_DUE)
		return;
	if (unlikely(peer->send_turn == TURN_BLOCKED))
		TAILQ_REMOVE(&queue->blocked, peer, send_entry);
	peer->send_turn = TURN_DUE;
	TAILQ_INSERT_TAIL(&queue->to_send, peer, send_entry);
}

static inline void
peer_count_received(struct o2_queue *queue, struct peer *peer, uint64_t bytes)
{
	COUNT_N(queue, rx_bytes, bytes);
	counter_add(&peer->traffic->rx_bytes, bytes);
}

static inline void
peer_count_sent(struct o2_queue *queue, struct peer *peer, uint64_t requests,
                uint64_t payload_bytes, uint64_t asked_bytes)
{
	COUNT_N(queue, tx_messages, requests);
	COUNT_N(queue, tx_payload_bytes, payload_bytes);
	COUNT_N(queue, tx_bytes, payload_bytes + asked_bytes);
	counter_add(&peer->traffic->tx_messages, requests);
	counter_add(&peer->traffic->tx_bytes, payload_bytes);
}

/* Reserve one of the queue's "responses" for a request from the peer, if it may have another. */
static inline bool
response_reserve(struct o2_queue *queue, struct peer *peer)
{
	if (unlikely(peer->responses_reserved >= queue->responses_share ||
	             queue->responses_left == 0))
		return false;
	peer->responses_reserved++;
	queue->responses_left--;
	return true;
}

static inline void
response_unreserve(struct o2_queue *queue, struct peer *peer)
{
	queue->responses_left++;
	if (unlikely(peer->responses_reserved-- == queue->responses_share ||
	             !STAILQ_EMPTY(&queue->stalled)))
		responses_unstall(queue, peer);
}

/* Something has joined one of the connection's rendezvous lists. */
static inline void
conn_add_transfer_work(struct conn *conn)
{
	conn->transfer_work++;
	peer_schedule(conn->queue, conn->peer);
}

/*
 * Whether owed credits should go back in a NOOP, without waiting for other traffic. Below
 * owed_limit they do only if the peer is stuck: it has no credit at all, or it has none for
 * requests and we have handed over every request that it sent.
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

/* Post the message that send_begin gave room for. It carries all the credits that we owe. */
static __rte_always_inline void
conn_post(struct o2_queue *queue, struct conn *conn, void *message, uint32_t length)
{
	if (conn->owed != 0) {
		((uint8_t *)message)[offsetof(struct o2ib_header, credits)] = conn->owed;
		conn->peer_credits += conn->owed;
		conn->owed = 0;
	}
	if (unlikely(conn->inspected))
		conn_inspect(conn, message, length);
	conn->posted++;
	COUNT(queue, tx_wire_messages);
	queue->burst.send_end(conn->qp, length);
}

/* Write the connection's doorbell, if it has posted anything since the last. */
static inline void
conn_flush(struct o2_queue *queue, struct conn *conn)
{
	if (conn->flushed != conn->posted) {
		conn->flushed = conn->posted;
		queue->burst.flush(conn->qp);
	}
}

#define TX_NOT_OWNED "a descriptor is in flight or free, and was left alone"

/* Whether the application owns the descriptor. A debug build also checks that it is this port's. */
static inline bool
tx_is_owned(const struct o2_queue *queue __rte_unused, struct tx *tx)
{
#ifdef O2_CHECKS
	if (rte_mempool_from_obj(tx) != queue->setup.group->pool.mempool)
		return false;
#endif
	return tx->state == TX_IDLE;
}

/* Whether a waiting descriptor carries an ACK or a REPLY for another node. */
static inline bool
tx_is_transit_response(const struct tx *tx)
{
	return tx->pub.op == OP_TRANSIT &&
	       (tx->transit.type == LNET_ACK || tx->transit.type == LNET_REPLY);
}

/* Wait on conn->awaiting for a message from the peer. */
static inline void
tx_await(struct conn *conn, struct tx *tx, enum tx_state state)
{
	tx_enter(tx, state);
	LIST_INSERT_HEAD(&conn->awaiting, tx, awaiting);
}

static inline void
tx_stop_awaiting(struct tx *tx)
{
	LIST_REMOVE(tx, awaiting);
}

/* Set the status to 0, and actual, in one store. */
static __rte_always_inline void
tx_succeed(struct tx *tx, uint64_t actual)
{
	uint64_t both = actual << 32;

	memcpy((uint8_t *)&tx->pub + offsetof(struct o2_tx, status), &both, sizeof(both));
}

/* Return a descriptor that holds nothing, and has its status, to the queue that submitted it. */
static __rte_always_inline void
tx_return(struct o2_queue *queue, struct tx *tx)
{
	tx_enter(tx, TX_DONE);
	if (likely(tx->submitter == queue))
		STAILQ_INSERT_TAIL(&queue->done, tx, entry);
	else
		tx_return_elsewhere(queue, tx);
}

/*
 * A cookie names a descriptor in our LNet handles and rendezvous messages. It is a serial number
 * above the descriptor's index, so that a late answer matches nothing.
 */
#define COOKIE_INDEX_BITS 21

static inline uint64_t
cookie_create(struct o2_queue *queue, const struct tx *tx)
{
	return (queue->cookie_serial += UINT64_C(1) << COOKIE_INDEX_BITS) | tx->index;
}

/* The row of the descriptor that has this cookie, or NULL. */
static inline struct awaited *
cookie_find(const struct o2_queue *queue, uint64_t cookie)
{
	uint32_t index = cookie & ((1U << COOKIE_INDEX_BITS) - 1);

	if (unlikely(index >= queue->descriptor_count || queue->awaited[index].cookie != cookie ||
	             cookie == 0))
		return NULL;
	return &queue->awaited[index];
}

/* The buffer that a ticket names, or NULL if that use of the buffer is over. */
static __rte_always_inline struct rx_buffer *
ticket_find(const struct o2_queue *queue, uint64_t ticket)
{
	uint32_t index = CONN_TAG_INDEX(ticket),
		 offset = ticket >> TICKET_OFFSET_SHIFT & TICKET_OFFSET_MASK;
	struct conn *conn = likely(index < queue->max_conns) ? queue->conns[index] : NULL;

	if (unlikely(conn == NULL || offset > conn->last_buffer))
		return NULL;

	struct rx_buffer *buffer = RTE_PTR_ADD(conn, offset);

	return likely(buffer->ticket == (ticket & ~TICKET_RESPONSE)) ? buffer : NULL;
}

/* Give the batch of receive buffers back to the driver, and take what that earns. */
static __rte_always_inline void
repost_flush(struct o2_queue *queue)
{
	struct repost_batch *batch = &queue->repost;
	struct conn *conn = batch->conn;

	queue->burst.recv_release(conn->qp, batch->ids, batch->count);
	/* The peer may hear of these buffers only now that they are posted. */
	conn->owed += batch->refunds[REFUND_CREDIT];
	conn->buffers_held -= batch->count;
	if (unlikely(batch->refunds[REFUND_RESERVED] != 0)) {
		conn->reserved += batch->refunds[REFUND_RESERVED];
		peer_schedule(queue, conn->peer);
	}
	batch->count = 0;
	memset(batch->refunds, 0, sizeof(batch->refunds));
	if (likely(conn->state != CONN_HELD))
		conn_check_credits(conn);
	else if (conn->buffers_held == 0)
		conn_release(conn);
}

/* repost_flush() if the batch holds anything, as a function for the paths that are seldom taken. */
void repost_flush_any(struct o2_queue *queue);

static __rte_always_inline void
rx_buffer_recycle(struct conn *conn, struct rx_buffer *buffer)
{
	buffer->form = RX_FREE;
	buffer->ticket += TICKET_USE;
	buffer->entry.stqe_next = conn->free_buffers;
	conn->free_buffers = buffer;
}

/* Give a buffer back to the driver, by the end of the present API call. */
static __rte_always_inline void
rx_buffer_free(struct o2_queue *queue, struct rx_buffer *buffer)
{
	struct repost_batch *batch = &queue->repost;
	struct conn *conn = buffer->conn;

	O2_ASSERT(conn->queue == queue && buffer->form != RX_FREE);
	if (unlikely(batch->conn != conn || batch->count == QUEUE_BURST)) {
		repost_flush_any(queue);
		batch->conn = conn;
	}
	batch->ids[batch->count++] = buffer->id;
	batch->refunds[buffer->refund]++;
	rx_buffer_recycle(conn, buffer);
}

/* rx_buffer_free() and repost_flush(), for a credited buffer when the batch is empty. */
static __rte_always_inline void
rx_buffer_repost(struct o2_queue *queue, struct conn *conn, struct rx_buffer *buffer)
{
	rx_buffer_recycle(conn, buffer);
	conn->owed++;
	conn->buffers_held--;
	conn_check_credits(conn);
	queue->burst.recv_release(conn->qp, &buffer->id, 1);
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

/* The slow half of queue_flush_others(). */
void queue_flush_rings(struct o2_queue *queue);

/* Pass on what the present call has for other queues, and for the control step. */
static __rte_always_inline void
queue_flush_others(struct o2_queue *queue)
{
	if (unlikely(queue->outbox.count != 0 || queue->cq == NULL ||
	             mailbox_has_pending(&queue->channel.to_control)))
		queue_flush_rings(queue);
}

/* Every API call ends with this, or with queue_send() and the above, so that no batch is left. */
static __rte_always_inline void
queue_flush_batches(struct o2_queue *queue)
{
	if (queue->repost.count != 0)
		repost_flush(queue);
	queue_flush_others(queue);
}

#endif /* O2_QUEUE_INTERNAL_H */
