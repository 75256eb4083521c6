/* SPDX-License-Identifier: BSD-3-Clause */
/* Taking descriptors from the application: checking them, and queueing them for their peer. */
#include <errno.h>

#include "internal.h"
#include "payload.h"

#define NET_TYPE_LOOPBACK 9

/* Whether it is a direct PUT of one buffer with no ACK. The fast paths handle nothing else. */
static inline bool
is_plain(const struct o2_tx *tx, uint32_t longest)
{
	static const union {
		struct {
			uint8_t portal, op;
			uint16_t flags, iovcnt, tag;
		};
		uint64_t word;
	} unusual = {{.portal = (uint8_t) ~(O2_PORTALS - 1),
	              .op = 0xff,
	              .flags = 0xffff,
	              .iovcnt = 0xffff}};
	uint64_t word;

	RTE_BUILD_BUG_ON(offsetof(struct o2_tx, tag) != offsetof(struct o2_tx, portal) + 6);
	memcpy(&word, (const uint8_t *)tx + offsetof(struct o2_tx, portal), sizeof(word));
	return ((word & unusual.word) | tx->via) == 0 && tx->length <= longest &&
	       (likely(tx->buf != NULL) || tx->length == 0);
}

static int
check(const struct o2_queue *queue, const struct o2_tx *tx, o2_nid_t hop)
{
	if (tx->op > O2_GET || tx->portal >= O2_PORTALS || (tx->flags & ~O2_TX_ACK) != 0)
		return -EINVAL;
	if (o2_nid_net(tx->nid) >> 16 == NET_TYPE_LOOPBACK)
		return -EPERM;
	if (tx->nid == 0 || tx->nid == O2_NID_ANY)
		return -EINVAL;
	if (!ni_is_neighbour(queue->ni, hop))
		return -ENETUNREACH;
	/* A router closes the connection if asked to route within its own network. */
	if (hop != tx->nid && o2_nid_net(tx->nid) == o2_nid_net(hop))
		return -EINVAL;
	return is_plain(tx, O2_INLINE_MAX) ? 0 : payload_check(tx, queue->setup.port);
}

static inline enum tx_step
plain_step(const struct o2_queue *queue, const struct tx *tx)
{
	return tx->submitter == queue ? TX_PLAIN : TX_PLAIN_GUEST;
}

static inline void
enqueue(struct tx *tx, enum tx_step step, struct tx ***tail)
{
	/* No deadline yet, and TX_PLAIN, in one store. */
	memset(RTE_PTR_ADD(tx, offsetof(struct tx, last_op)), 0,
	       offsetof(struct tx, pub) - offsetof(struct tx, last_op));
	if (step != TX_PLAIN)
		tx->step = step;
	tx->pub.status = 0;
	tx->pub.actual = tx->pub.length;
	**tail = tx;
	*tail = &STAILQ_NEXT(tx, entry);
}

/* Queue the plain PUTs at the front that are for the same peer as the last. Returns how many. */
static __rte_always_inline unsigned int
admit_plain_run(struct o2_queue *queue, struct o2_tx *const *txs, unsigned int count, bool direct)
{
	struct peer *peer = queue->last_peer;
	struct tx **tail = peer->waiting.stqh_last;
	uint64_t bytes = peer->waiting_bytes;
	const o2_nid_t nid = peer->nid;
	size_t taken = 0;

	/* Near the limit, each descriptor is weighed by itself. */
	if (unlikely(bytes + (uint64_t)count * O2_INLINE_MAX >= queue->max_queued_bytes))
		return 0;
#pragma GCC unroll 8
	for (; taken < count; taken++) {
		struct tx *tx = tx_of(txs[taken]);

		if (!direct && tx->step != TX_FORWARDED)
			break;
		if (unlikely(tx->pub.nid != nid || !is_plain(&tx->pub, O2_INLINE_MAX)))
			break;
		bytes += tx->pub.length;
		if (direct)
			tx->submitter = queue;
		enqueue(tx, plain_step(queue, tx), &tail);
	}
	if (likely(taken != 0)) {
		*tail = NULL;
		peer->waiting.stqh_last = tail;
		peer->waiting_bytes = bytes;
		peer_schedule(queue, peer);
	}
	return taken;
}

static void
forward(struct o2_queue *queue, struct o2_queue *home, struct tx *tx)
{
	if (queue->cq == NULL && !queue->handing_over && !client_begin_handover(queue)) {
		queue->handing_over = false;
		tx_complete(queue, tx, -ESHUTDOWN);
		return;
	}
	tx->step = TX_FORWARDED;
	queue->away++;
	COUNT(queue, tx_forwarded);
	outbox_add(queue, home, tx);
}

/* Queue, forward or fail one descriptor of any kind. False if its peer has too much waiting. */
static bool
admit(struct o2_queue *queue, struct tx *tx)
{
	o2_nid_t hop = tx->pub.via != 0 ? tx->pub.via : tx->pub.nid;
	int status = ni_stopping(queue->ni) ? -ESHUTDOWN : check(queue, &tx->pub, hop);

	if (status != 0) {
		tx_complete(queue, tx, status);
		return true;
	}

	struct peer *peer = queue->last_peer;

	if (peer->nid != hop) {
		struct o2_queue *home = queue->setup.queues[ni_home(queue->ni, hop)];

		if (home != queue) {
			forward(queue, home, tx);
			return true;
		}
		peer = peer_get(queue, hop);
	}
	if (peer == NULL) {
		COUNT(queue, limit_refusals);
		tx_complete(queue, tx, -ENOBUFS);
		return true;
	}
	queue->last_peer = peer;
	if (peer->waiting_bytes >= queue->max_queued_bytes) {
		COUNT(queue, tx_backpressure);
		return false;
	}
	peer->waiting_bytes += tx->pub.length;
	STAILQ_NEXT(tx, entry) = NULL;
	/* A long one may yet need a rendezvous, so it comes only this way, with its region checked.
	 */
	enqueue(tx, is_plain(&tx->pub, O2_INLINE_LONG) ? plain_step(queue, tx) : TX_WAITING,
	        &peer->waiting.stqh_last);
	peer_schedule(queue, peer);
	return true;
}

unsigned int
o2_tx_burst(struct o2_queue *queue, struct o2_tx *const *txs, unsigned int count)
{
	OWNED_BY_CALLER(queue);
	unsigned int taken = 0;

	if (unlikely(ni_stopping(queue->ni)))
		queue->last_peer = &queue->nobody;
	for (;;) {
		taken += admit_plain_run(queue, txs + taken, count - taken, true);
		if (taken == count)
			break;
		tx_of(txs[taken])->submitter = queue;
		if (!admit(queue, tx_of(txs[taken])))
			break;
		taken++;
	}
	queue_push(queue);
	queue_flush_batches(queue);
	return taken;
}

unsigned int
o2_tx_enqueue(struct o2_queue *queue, struct o2_tx *const *txs, unsigned int count)
{
	for (unsigned int i = 0; i < count; i++) {
		tx_of(txs[i])->submitter = queue;
		tx_of(txs[i])->step = TX_FORWARDED;
	}
	count = rte_ring_mp_enqueue_burst(queue->inbox, (void *const *)txs, count, NULL);
	wakeup_notify(&queue->wakeup);
	return count;
}

unsigned int
submit_from_inbox(struct o2_queue *queue)
{
	struct o2_tx *txs[4 * QUEUE_BURST];
	unsigned int count =
		rte_ring_sc_dequeue_burst(queue->inbox, (void **)txs, RTE_DIM(txs), NULL);

	for (unsigned int i = 0;; i++) {
		i += admit_plain_run(queue, txs + i, count - i, false);
		if (i == count)
			return count;

		struct tx *tx = tx_of(txs[i]);

		if (tx->step == TX_RETURNING) {
			queue->away--;
			STAILQ_INSERT_TAIL(&queue->done, tx, entry);
		} else if (!admit(queue, tx)) {
			/* Leaving it in the ring would hold up every other peer. */
			tx_complete(queue, tx, -ENOBUFS);
		}
	}
}
