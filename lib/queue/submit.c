/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Taking requests from the application. A request goes straight to the writer if nothing waits
 * ahead of it. Otherwise it joins its peer's waiting list, or crosses to that peer's home queue.
 */
#include <errno.h>

#include "likeness.h"
#include "writer.h"

#define NET_TYPE_LOOPBACK 9

/* A small PUT with no ACK is copied before the call returns, so its region need not hold it. */
static inline bool
ignores_region(const struct o2_tx *tx)
{
	return (tx->op | tx->flags) == 0 && tx->length <= O2_INLINE_MAX && !tx->mem->on_device;
}

/*
 * Whether the request is valid but for its destination and length, has one buffer that the CPU may
 * touch, and is for none of LNet's own services. Such a request needs no further look.
 */
static __rte_always_inline bool
tx_is_simple(const struct o2_queue *queue, const struct o2_tx *tx)
{
	/* The bits of four neighbouring members that must be clear, so that one test covers them.
	 */
	static const union {
		struct {
			uint8_t portal, op;
			uint16_t flags, iovcnt, tag;
		};
		uint64_t word;
	} unusual = {{.portal = (uint8_t) ~(O2_PORTALS - 1),
	              .op = (uint8_t)~O2_GET,
	              .flags = (uint16_t)~O2_TX_ACK,
	              .iovcnt = UINT16_MAX}};
	const struct o2_mem *mem = tx->mem;
	uint64_t word;

	RTE_BUILD_BUG_ON(offsetof(struct o2_tx, tag) != offsetof(struct o2_tx, portal) + 6);
	memcpy(&word, (const uint8_t *)tx + offsetof(struct o2_tx, portal), sizeof(word));
	if (unlikely((word & unusual.word) != 0 ||
	             (LNET_SERVICE_PORTALS >> (le64toh(word) % O2_PORTALS) & 1) != 0 ||
	             (tx->buf == NULL && tx->length != 0)))
		return false;
	return mem == NULL || ignores_region(tx) ||
	       (mem->group == queue->setup.group && !mem->on_device &&
	        region_holds(mem, tx->buf, tx->length));
}

int
check_destination(const struct o2_queue *queue, o2_nid_t nid, o2_nid_t hop)
{
	if (o2_nid_net(nid) >> 16 == NET_TYPE_LOOPBACK)
		return -EPERM;
	if (nid == 0 || nid == O2_NID_ANY)
		return -EINVAL;
	if (!ni_is_neighbour(queue->ni, hop))
		return -ENETUNREACH;
	/* A router closes the connection if it is asked to route within its own network. */
	if (hop != nid && o2_nid_net(nid) == o2_nid_net(hop))
		return -EINVAL;
	return 0;
}

/* 0, or the status with which the descriptor fails. */
static int
check(const struct o2_queue *queue, const struct tx *tx, o2_nid_t hop, bool simple)
{
	const struct o2_tx *pub = &tx->pub;
	bool in_transit = pub->op == OP_TRANSIT && tx->transit.dst_nid != 0;
	int status;

	if (ni_stopping(queue->ni))
		return -ESHUTDOWN;
	if ((pub->op > O2_GET && !in_transit) || pub->portal >= O2_PORTALS ||
	    (pub->flags & ~O2_TX_ACK) != 0)
		return -EINVAL;
	status = check_destination(queue, pub->nid, hop);
	if (status != 0 || (simple && pub->length <= O2_MTU))
		return status;
	if (pub->mem != NULL && pub->iovcnt == 0 && pub->buf != NULL && ignores_region(pub))
		return 0;
	return payload_check(pub, queue->setup.group);
}

static void
forward(struct o2_queue *queue, struct o2_queue *home, struct tx *tx)
{
	tx_enter(tx, TX_FORWARDED);
	if (queue->cq == NULL && !queue->handing_over && !client_begin_handover(queue)) {
		queue->handing_over = false;
		tx_complete(queue, tx, -ESHUTDOWN);
		return;
	}
	queue->away++;
	COUNT(queue, tx_forwarded);
	outbox_add(queue, home, tx);
}

/* Put a valid request on its peer's waiting list. */
static __rte_always_inline void
park(struct o2_queue *queue, struct peer *peer, struct tx *tx, enum tx_state state)
{
	peer->waiting_bytes += tx->pub.length;
	tx_enter(tx, state);
	STAILQ_INSERT_TAIL(&peer->waiting, tx, entry);
	peer_schedule(queue, peer);
}

/* The same, unless the peer has too much waiting. */
static __rte_always_inline bool
wait_for_turn(struct o2_queue *queue, struct peer *peer, struct tx *tx, enum tx_state state)
{
	/* The router's pools bound what is in transit, and its senders cannot be told. */
	if (unlikely(peer->waiting_bytes >= queue->max_queued_bytes) && tx->pub.op != OP_TRANSIT) {
		COUNT(queue, tx_backpressure);
		return false;
	}
	park(queue, peer, tx, state);
	return true;
}

/*
 * Put a response in transit ahead of the requests that wait, since the next hop may keep the
 * credits for those until it has this response. False if there are none, and it belongs at the end.
 */
static bool
pass_requests(struct o2_queue *queue, struct peer *peer, struct tx *tx)
{
	struct tx **place = &STAILQ_FIRST(&peer->waiting);

	if (*place == NULL || tx_is_transit_response(container_of(peer->waiting.stqh_last,
	                                                          struct tx, entry.stqe_next)))
		return false;
	while (tx_is_transit_response(*place))
		place = &STAILQ_NEXT(*place, entry);
	STAILQ_NEXT(tx, entry) = *place;
	*place = tx;
	peer->waiting_bytes += tx->pub.length;
	tx_enter(tx, TX_WAITING);
	peer_schedule(queue, peer);
	return true;
}

/* Check a request of any kind, and queue, forward or fail it. False if it meets back-pressure. */
static __rte_noinline bool
admit(struct o2_queue *queue, struct tx *tx)
{
	o2_nid_t hop = tx->pub.via != 0 ? tx->pub.via : tx->pub.nid;
	bool simple = tx_is_simple(queue, &tx->pub);
	int status = check(queue, tx, hop, simple);
	struct peer *peer = *recent_peer(queue, hop);

	if (status == 0 && peer->nid != hop) {
		struct o2_queue *home = queue->setup.queues[ni_home(queue->ni, hop)];

		if (home != queue) {
			forward(queue, home, tx);
			return true;
		}
		peer = peer_get(queue, hop);
		if (peer == NULL) {
			COUNT(queue, limit_refusals);
			status = -ENOBUFS;
		}
	}
	if (status != 0) {
		tx_enter(tx, TX_WAITING);
		tx_complete(queue, tx, status);
		return true;
	}
	if (tx_is_transit_response(tx) && pass_requests(queue, peer, tx))
		return true;
	/* Later requests for this peer must not overtake the one that waits. */
	if (queue->writer.conn != NULL && queue->writer.conn->peer == peer)
		queue->writer.length_limit = 0;
	return wait_for_turn(queue, peer, tx, simple ? TX_WAITING_SIMPLE : TX_WAITING);
}

/* The peer of a simple request, if that can go inline on a connection that is open. */
static __rte_always_inline struct peer *
open_peer_of(struct o2_queue *queue, const struct o2_tx *tx)
{
	struct peer *peer = *recent_peer(queue, tx->nid);

	/* A peer has a record only if its NID is valid, so that needs no other check. */
	if (unlikely(peer->nid != tx->nid) || unlikely(tx->via != 0) ||
	    unlikely(peer->sender == NULL) || unlikely(tx->length > peer->sender->inline_max))
		return NULL;
	return peer;
}

enum outcome {
	REFUSED, /* it has met back-pressure */
	TAKEN,
	PARKED,  /* it is simple, and waits for its peer's turn */
	WRITTEN, /* by writer_copy_request() */
};

/* Take one request, whose submitter and deadline are set. last says that no more will follow. */
static __rte_always_inline enum outcome
submit(struct o2_queue *queue, struct tx *tx, bool last)
{
	struct writer *writer = &queue->writer;
	const struct o2_tx *pub = &tx->pub;

	if (unlikely(!tx_is_simple(queue, pub)))
		return admit(queue, tx);
	if (!writer_takes(writer, pub->nid, pub->via, pub->length)) {
		struct peer *peer = open_peer_of(queue, pub);

		if (unlikely(peer == NULL || writer->conn == peer->sender))
			return admit(queue, tx);
		/* The writer stays with its peer, or requests for two in turn would never pack. */
		if (writer->conn != NULL || !STAILQ_EMPTY(&peer->waiting))
			return wait_for_turn(queue, peer, tx, TX_WAITING_SIMPLE) ? PARKED : REFUSED;
		writer_bind_own(writer, peer);
	}
	return likely(writer_copy_request(queue, writer, tx, last)) ? WRITTEN : admit(queue, tx);
}

/*
 * submit() has just parked model. Park as many of txs as are like it, and are for recent peers.
 * count is not 0. Returns how many it took.
 */
static __rte_noinline unsigned int
park_like(struct o2_queue *queue, const struct tx *model, struct o2_tx *const *txs,
          unsigned int count)
{
	const struct likeness like = likeness_of(model, TX_IDLE);
	struct o2_tx *const *next = txs, *const *end = txs + count;

	/* Some may be for the writer's own peer, and later requests must not overtake those. */
	queue->writer.length_limit = 0;
	do {
		struct tx *tx = tx_of(*next);
		struct peer *peer = *recent_peer(queue, tx->pub.nid);

		if (unlikely(peer->nid != tx->pub.nid) || unlikely(tx->pub.via != 0) ||
		    unlikely(tx->pub.length > O2_INLINE_MAX) || !has_like_shape(&like, tx, true) ||
		    unlikely(peer->waiting_bytes >= queue->max_queued_bytes))
			break;
		take_ownership(&like, tx);
		park(queue, peer, tx, TX_WAITING_SIMPLE);
	} while (++next != end);
	return next - txs;
}

/* While the port stops, every request must reach check(), which fails it. */
static __rte_noinline void
close_shortcuts(struct o2_queue *queue)
{
	queue->writer.length_limit = 0;
	peers_forget_recent(queue);
}

static __rte_always_inline unsigned int
add(struct o2_queue *queue, struct o2_tx *const *txs, unsigned int count, bool doorbell)
{
	struct o2_tx *const *next = txs, *const *end = txs + count;
	uint64_t now = 0;

	if (unlikely(ni_stopping(queue->ni)))
		close_shortcuts(queue);
	while (next != end) {
		struct tx *tx = tx_of(*next++);

		if (unlikely(!tx_is_owned(queue, tx))) {
			queue_report_misuse(queue, doorbell ? "o2_tx_burst" : "o2_tx_add",
			                    TX_NOT_OWNED);
			continue;
		}
		tx->submitter = queue;
		tx->deadline = 0;
		if (unlikely(tx->pub.timeout_ms != 0))
			deadline_start(queue, tx, &now);

		enum outcome outcome = submit(queue, tx, doorbell && next == end);

		if (unlikely(outcome == REFUSED))
			return next - 1 - txs;
		if (outcome == WRITTEN && next != end && (*next)->nid == tx->pub.nid &&
		    (*next)->length <= O2_INLINE_MAX)
			next += writer_copy_like(queue, tx, next, end - next, TX_IDLE);
		else if (outcome == PARKED && next != end)
			next += park_like(queue, tx, next, end - next);
	}
	return count;
}

unsigned int
o2_tx_add(struct o2_queue *queue, struct o2_tx *const *txs, unsigned int count)
{
	OWNED_BY_CALLER(queue);

	count = add(queue, txs, count, false);
	queue_flush_batches(queue);
	return count;
}

void
o2_tx_submit(struct o2_queue *queue)
{
	OWNED_BY_CALLER(queue);

	queue_send(queue);
	queue_flush_others(queue);
}

static __rte_noinline unsigned int
add_and_submit(struct o2_queue *queue, struct o2_tx *const *txs, unsigned int count)
{
	count = add(queue, txs, count, true);
	queue_send(queue);
	queue_flush_others(queue);
	return count;
}

/* The writer's steps for one request and its doorbell, with no state to keep. */
static __rte_always_inline bool
send_alone(struct o2_queue *queue, struct conn *conn, struct tx *tx, bool packed)
{
	struct writer writer = {
		.conn = conn,
		.pack_type = packed ? PACK_REQUESTS : 0,
		.ends = packed ? (struct lnet_ends){0} : conn->outgoing.ends,
	};

	tx->submitter = queue;
	tx->deadline = 0;
	if (unlikely(!writer_copy_request(queue, &writer, tx, true)))
		return false;
	writer_end(queue, &writer);
	conn->flushed = conn->posted;
	queue->burst.flush(conn->qp);
	return true;
}

/* When nothing else waits, a lone request goes straight to the driver. */
static __rte_noinline unsigned int
submit_lone(struct o2_queue *queue, struct o2_tx *const *txs)
{
	struct o2_tx *tx = *txs;
	struct peer *peer;

	if (unlikely(queue->writer.conn != NULL) || unlikely(!TAILQ_EMPTY(&queue->to_send)) ||
	    unlikely(!tx_is_owned(queue, tx_of(tx))) || unlikely(tx->timeout_ms != 0) ||
	    unlikely(!tx_is_simple(queue, tx)) ||
	    unlikely((peer = open_peer_of(queue, tx)) == NULL) ||
	    unlikely(!STAILQ_EMPTY(&peer->waiting)) || unlikely(ni_stopping(queue->ni)))
		return add_and_submit(queue, txs, 1);
	if (likely(peer->sender->terms.pack_max != 0
	                   ? send_alone(queue, peer->sender, tx_of(tx), true)
	                   : send_alone(queue, peer->sender, tx_of(tx), false)))
		return 1;
	return add_and_submit(queue, txs, 1);
}

unsigned int
o2_tx_burst(struct o2_queue *queue, struct o2_tx *const *txs, unsigned int count)
{
	OWNED_BY_CALLER(queue);

	return count == 1 ? submit_lone(queue, txs) : add_and_submit(queue, txs, count);
}

unsigned int
o2_tx_enqueue(struct o2_queue *queue, struct o2_tx *const *txs, unsigned int count)
{
	for (unsigned int first = 0, end; first < count; first = end + 1) {
		for (end = first; end < count && tx_is_owned(queue, tx_of(txs[end])); end++) {
			struct tx *tx = tx_of(txs[end]);

			tx->submitter = queue;
			tx->deadline = 0;
			tx_enter(tx, TX_FORWARDED);
		}
		/* An inbox has room for every descriptor that exists. */
		rte_ring_mp_enqueue_bulk(queue->inbox, (void *const *)txs + first, end - first,
		                         NULL);
		if (unlikely(end < count))
			queue_report_misuse(queue, __func__, TX_NOT_OWNED);
	}
	wakeup_notify(&queue->wakeup);
	return count;
}

/* How many items from the first are descriptors of that submitter. */
static unsigned int
count_submitted_by(const struct o2_queue *submitter, void *const *items, unsigned int count)
{
	unsigned int i = 0;

	while (i < count && ((uintptr_t)items[i] & RELAY_MARK) == 0 &&
	       tx_of(items[i])->submitter == submitter)
		i++;
	return i;
}

unsigned int
submit_from_inbox(struct o2_queue *queue)
{
	void *items[4 * QUEUE_BURST];
	unsigned int count = rte_ring_sc_dequeue_burst(queue->inbox, items, RTE_DIM(items), NULL);

	if (unlikely(ni_stopping(queue->ni)))
		close_shortcuts(queue);
	/* The items from i up to alike have the submitter of the one before them. */
	for (unsigned int i = 0, alike = 0; i < count;) {
		if (unlikely(((uintptr_t)items[i] & RELAY_MARK) != 0)) {
			relay_arrive(queue, items[i++]);
			continue;
		}

		struct tx *tx = tx_of(items[i++]);
		struct o2_queue *submitter = tx->submitter;

		if (tx->state == TX_DONE) {
			queue->away--;
			STAILQ_INSERT_TAIL(&queue->done, tx, entry);
			continue;
		}
		if (unlikely(tx->pub.timeout_ms != 0))
			deadline_start(queue, tx, &queue->now);

		enum outcome outcome = submit(queue, tx, i == count);

		/* Left in the ring, it would hold up the requests for every other peer. */
		if (unlikely(outcome == REFUSED))
			tx_complete(queue, tx, -ENOBUFS);
		if (outcome != WRITTEN)
			continue;
		queue->writer.foreign |= submitter != queue;
		if (alike < i)
			alike = i + count_submitted_by(submitter, items + i, count - i);
		if (alike > i)
			i += writer_copy_like(queue, tx, (struct o2_tx **)items + i, alike - i,
			                      TX_FORWARDED);
	}
	return count;
}

void
queue_fail_tx(struct o2_queue *queue, struct o2_tx *pub, int status)
{
	OWNED_BY_CALLER(queue);
	struct tx *tx = tx_of(pub);

	if (!tx_is_owned(queue, tx)) {
		queue_report_misuse(queue, "o2_lnet_tx_burst", TX_NOT_OWNED);
		return;
	}
	tx->submitter = queue;
	tx_enter(tx, TX_WAITING);
	tx_complete(queue, tx, status);
}
