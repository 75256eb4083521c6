/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * o2_lnet_tx_burst(), and resends.
 *
 * A descriptor that has only one way to go passes straight to the port. Any other is tracked: the
 * node writes the path into it, keeps a note in its node space, and counts its bytes as the path's
 * load until it completes.
 */
#include "send.h"

#include <assert.h>
#include <errno.h>

#include "common/log.h"
#include "common/word_pair.h"
#include "health.h"
#include "peer.h"
#include "queue/tx.h"

/* A message weighs this much more than its payload, so that empty ones count as load too. */
#define MESSAGE_WEIGHT 128
/* Successive messages share a path until they weigh this much, so that small ones still pack. */
#define RUN_WEIGHT 32768

/* What the node notes of a tracked descriptor. */
struct note {
	struct lnet_dest *dest;
	uint64_t *hop_load; /* NULL while it is parked */
	uint64_t sent_at;   /* 0 unless it is tracked; the same only within a run */
	uint16_t ni;
	uint8_t resends; /* so far */
	bool may_resend;
	uint32_t timeout_ms; /* the application's; this and the rest are set at the first resend */
	uint64_t deadline;
	struct o2_tx *next_parked;
};

/* The part of a note that the descriptors of a run have in common. */
#define NOTE_SHARED offsetof(struct note, deadline)

static_assert(NOTE_SHARED == 32, "add_run() copies it as two vectors");
static_assert(sizeof(struct note) <= TX_NODE_SPACE, "a note fits in a descriptor");

static inline struct note *
note_of(struct o2_tx *tx)
{
	return (struct note *)tx_of(tx)->node_space;
}

static inline uint64_t
weight_of(const struct o2_tx *tx)
{
	return (uint64_t)tx->length + MESSAGE_WEIGHT;
}

/* The time of a new run, moved on by a nanosecond if need be, so that it also identifies the run.
 */
static inline uint64_t
stamp_run(struct o2_lnet_queue *lq)
{
	return lq->last_run = RTE_MAX(lq->now, lq->last_run + 1);
}

/* One store writes both. */
static_assert(offsetof(struct o2_tx, via) == offsetof(struct o2_tx, nid) + 8, "via follows nid");

/* Give the application its descriptor back as it was. */
static inline void
untrack(struct o2_lnet_queue *lq, struct o2_tx *tx, struct note *note)
{
	tx->nid = note->dest->nid;
	tx->via = 0;
	if (unlikely(note->resends != 0))
		tx->timeout_ms = note->timeout_ms;
	lnet_dest_put(note->dest);
	note->sent_at = 0;
	lq->tracked--;
}

static inline void
unload(struct o2_lnet_queue *lq, const struct o2_tx *tx, const struct note *note)
{
	lq->ni_loads[note->ni] -= weight_of(tx);
	*note->hop_load -= weight_of(tx);
}

/* Track the first descriptors for dest and add them to path, as many as make a run. */
static inline unsigned int
add_run(struct lnet_dest *dest, const struct lnet_path *path, struct o2_tx *const *txs,
        unsigned int count, bool may_resend)
{
	struct o2_lnet_queue *lq = dest->lq;
	const struct note model = {dest, path->hop_load, stamp_run(lq), path->ni,
	                           .may_resend = may_resend};
	const word_pair chosen = {path->nid, path->via};
	/* As two vectors, the model stays in registers. */
	const word_pair first_half = ((const word_pair *)&model)[0];
	const word_pair second_half = ((const word_pair *)&model)[1];
	const o2_nid_t name = dest->nid;
	struct o2_tx *tx = txs[0];
	uint64_t weight = 0;
	struct o2_tx *const *next = txs, *const *const end = txs + count;

	for (;;) {
		((word_pair *)note_of(tx))[0] = first_half;
		((word_pair *)note_of(tx))[1] = second_half;
		*(word_pair *)&tx->nid = chosen;
		weight += weight_of(tx);
		if (++next == end || weight >= RUN_WEIGHT)
			break;
		tx = *next;
		if (tx->nid != name || (tx->via | note_of(tx)->sent_at) != 0)
			break;
	}

	const size_t length = next - txs;

	*path->ni_load += weight;
	*path->hop_load += weight;
	dest->references += length;
	lq->tracked += length;

	const unsigned int taken = o2_tx_add(path->queue, txs, length);

	for (size_t i = taken; unlikely(i < length); i++) {
		unload(lq, txs[i], note_of(txs[i]));
		untrack(lq, txs[i], note_of(txs[i]));
	}
	return taken;
}

bool
lnet_add_on(struct lnet_dest *dest, const struct lnet_path *path, struct o2_tx *tx)
{
	return add_run(dest, path, &tx, 1, false) != 0;
}

bool
lnet_send_on(struct lnet_dest *dest, const struct lnet_path *path, struct o2_tx *tx)
{
	bool taken = lnet_add_on(dest, path, tx);

	o2_tx_submit(path->queue);
	return taken;
}

/*
 * The application named a gateway in tx->via, so choose the first NI that is up on its network.
 * If none is up, choose any NI there, or else NI 0, and let the port judge the descriptor.
 */
static uint32_t
ni_for_gateway(struct o2_lnet_queue *lq, o2_nid_t via)
{
	uint64_t near = lnet_active_nis(lq->lnet, o2_nid_net(via)) & lq->ports.held;

	LNET_FOREACH_BIT(ni, near)
		if (lq->lnet->nis[ni].state == O2_NI_UP)
			return ni;
	return near != 0 ? __builtin_ctzll(near) : 0;
}

static inline struct lnet_dest *
find_dest(struct o2_lnet_queue *lq, o2_nid_t nid)
{
	struct lnet_dest *dest = lq->last_dest;

	if (likely(dest != NULL && dest->nid == nid))
		return dest;
	dest = lnet_dest_get(lq, nid);
	if (dest != NULL)
		lnet_dest_put(dest);
	return lq->last_dest = dest;
}

/*
 * Deal with a descriptor for which the node does not choose: one with a gateway, one that names no
 * node, or one that the application does not own. The port judges it. Returns how many were taken.
 */
static __rte_noinline unsigned int
add_unchosen(struct o2_lnet_queue *lq, struct o2_tx *tx, uint64_t *added_to)
{
	const struct note *note = note_of(tx);
	uint32_t ni = note->sent_at == 0 && tx->via != 0 ? ni_for_gateway(lq, tx->via) : 0;

	/* The port takes a parked descriptor for the application's, so it cannot see this mistake.
	 */
	if (note->sent_at != 0 && note->hop_load == NULL) {
		O2_LOG(lnet, ERR, "o2_lnet_tx_burst(): descriptor %p is in flight", (void *)tx);
		return 1;
	}
	*added_to |= UINT64_C(1) << ni;
	return o2_tx_add(lq->queues[ni], &tx, 1);
}

static inline unsigned int
count_same(struct o2_tx *const *txs, unsigned int count, o2_nid_t nid)
{
	size_t same = 1;

#pragma GCC unroll 8
	for (; same < count; same++)
		if (txs[same]->nid != nid)
			break;
	return same;
}

/* Add the first descriptors that share a path. Returns how many were taken. */
static inline unsigned int
add_some(struct o2_lnet_queue *lq, struct o2_tx *const *txs, unsigned int count, uint64_t *added_to)
{
	struct o2_tx *tx = txs[0];

	if (unlikely(tx->via != 0 || tx->nid == 0 || tx->nid == O2_NID_ANY ||
	             tx->nid == O2_NID_LO || note_of(tx)->sent_at != 0))
		return add_unchosen(lq, tx, added_to);

	struct lnet_dest *dest = find_dest(lq, tx->nid);
	const struct lnet_path *path = likely(dest != NULL) ? lnet_choose(dest) : NULL;

	if (unlikely(path == NULL)) {
		queue_fail_tx(lq->queue, tx, dest != NULL ? dest->status : -ENOBUFS);
		return 1;
	}
	*added_to |= UINT64_C(1) << path->ni;
	if (dest->as_is)
		return o2_tx_add(path->queue, txs, count_same(txs, count, dest->nid));
	return add_run(dest, path, txs, count, true);
}

static __rte_noinline unsigned int
choose_and_send(struct o2_lnet_queue *lq, struct o2_tx *const *txs, unsigned int count)
{
	unsigned int taken = 0, added;
	uint64_t added_to = 0;

	/* The last step may have been long ago, and a resend's deadline counts from now. */
	lq->now = lnet_now(lq->lnet);
	while (taken < count && (added = add_some(lq, txs + taken, count - taken, &added_to)) != 0)
		taken += added;
	LNET_FOREACH_BIT(ni, added_to)
		o2_tx_submit(lq->queues[ni]);
	return taken;
}

unsigned int
o2_lnet_tx_burst(struct o2_lnet_queue *lq, struct o2_tx *const *txs, unsigned int count)
{
	if (atomic_load_explicit(&lq->lnet->direct, memory_order_relaxed))
		return o2_tx_burst(lq->queue, txs, count);
	return choose_and_send(lq, txs, count);
}

/* Hand a descriptor that is not in flight back through the port, with that status. */
static void
give_up(struct o2_lnet_queue *lq, struct o2_tx *tx, int status)
{
	untrack(lq, tx, note_of(tx));
	queue_fail_tx(lq->queue, tx, status);
}

/* Send a descriptor again, or fail it. Returns false if it must wait for room. */
static bool
resend(struct o2_lnet_queue *lq, struct o2_tx *tx)
{
	struct note *note = note_of(tx);
	const struct lnet_path *path = lnet_choose(note->dest);
	uint64_t now = lnet_now(lq->lnet);

	if (path == NULL || now >= note->deadline) {
		give_up(lq, tx, path == NULL ? note->dest->status : -ETIMEDOUT);
		return true;
	}
	tx->nid = path->nid;
	tx->via = path->via;
	tx->timeout_ms = (note->deadline - now + MILLISECOND - 1) / MILLISECOND;
	if (o2_tx_add(path->queue, &tx, 1) == 0)
		return false;
	note->hop_load = path->hop_load;
	note->ni = path->ni;
	lq->now = now;
	note->sent_at = stamp_run(lq);
	*path->ni_load += weight_of(tx);
	*path->hop_load += weight_of(tx);
	return true;
}

static void
resend_or_park(struct o2_lnet_queue *lq, struct o2_tx *tx)
{
	note_of(tx)->hop_load = NULL;
	if (resend(lq, tx))
		return;
	note_of(tx)->next_parked = NULL;
	if (lq->parked == NULL)
		lq->parked = tx;
	else
		note_of(lq->last_parked)->next_parked = tx;
	lq->last_parked = tx;
}

unsigned int
lnet_sends_retry(struct o2_lnet_queue *lq)
{
	unsigned int before = 0, after = 0;
	struct o2_tx *last = lq->last_parked, *tx;

	/* One that must wait again goes to the back, so that it holds up no other destination. */
	do {
		tx = lq->parked;
		lq->parked = note_of(tx)->next_parked;
		resend_or_park(lq, tx);
		after += note_of(tx)->sent_at != 0 && note_of(tx)->hop_load == NULL;
	} while (++before < O2_LNET_BURST && tx != last);
	return before - after;
}

/* Whether the failure is of this path alone, so that another may succeed. */
static bool
other_path_may_work(const struct o2_lnet *lnet, const struct o2_tx *tx, const struct note *note)
{
	const struct lnet_peer_ni *hop;

	switch (-tx->status) {
	case ESHUTDOWN:
		return !lnet_stopping(lnet) && !lnet_ni_is_active(&lnet->nis[note->ni]);
	case ECONNABORTED:
		/* The node itself closes the connections to a NID that is down. */
		hop = lnet_peer_find(lnet, tx->via ?: tx->nid);
		return hop != NULL && hop->abandoned;
	case ESTALE:
		return true;
	default:
		return lnet_is_path_fault(tx->status);
	}
}

static void
charge(struct o2_lnet *lnet, const struct o2_tx *tx, const struct note *note)
{
	const struct lnet_pair pair = {lnet->nis[note->ni].nid, tx->nid, tx->via};
	bool unanswered = tx->status == -ETIMEDOUT && !(tx->fault & O2_FAULT_UNSENT);

	/* A silent destination must not move others to another gateway where order is promised. */
	if (!lnet_is_path_fault(tx->status) || (unanswered && !lnet->multi_rail))
		return;
	lnet_lock(lnet);
	lnet_health_charge(lnet, &pair, note->sent_at, tx->status, tx->fault);
	lnet_unlock(lnet);
}

/* Charge a failure to its path. Returns whether the node has kept the descriptor to send again. */
static __rte_noinline bool
take_failure(struct o2_lnet_queue *lq, struct o2_tx *tx, struct note *note)
{
	struct o2_lnet *lnet = lq->lnet;
	const struct o2_conf *options = lnet->options;
	const struct lnet_path *path;

	charge(lnet, tx, note);
	if (!note->may_resend || !(tx->fault & O2_FAULT_UNSENT) ||
	    note->resends >= options->lnet_retry_count || options->health_sensitivity == 0 ||
	    !other_path_may_work(lnet, tx, note))
		return false;
	path = lnet_choose(note->dest);
	if (path == NULL || (!note->dest->has_others && path->ni == note->ni &&
	                     path->nid == tx->nid && path->via == tx->via))
		return false;
	if (note->resends == 0) {
		note->timeout_ms = tx->timeout_ms;
		note->deadline = note->sent_at + (tx->timeout_ms != 0 ? tx->timeout_ms * MILLISECOND
		                                                      : options->timeout * SECOND);
	}
	if (lnet_now(lnet) >= note->deadline)
		return false;
	note->resends++;
	lnet->nis[note->ni].resends++;
	resend_or_park(lq, tx);
	return true;
}

/* Restore the first descriptor, and those of its run that follow and succeeded. Returns how many.
 */
static inline size_t
untrack_run(struct o2_lnet_queue *lq, struct o2_tx *const *txs, size_t count)
{
	const struct note first = *note_of(txs[0]);
	const word_pair named = {first.dest->nid, 0};
	struct o2_tx *tx = txs[0];
	uint64_t weight = 0;
	size_t length = 0;

	for (;;) {
		*(word_pair *)&tx->nid = named;
		note_of(tx)->sent_at = 0;
		weight += tx->length;
		if (++length == count)
			break;
		tx = txs[length];
		if (note_of(tx)->sent_at != first.sent_at || unlikely(tx->status != 0))
			break;
	}
	weight += length * MESSAGE_WEIGHT;
	lq->ni_loads[first.ni] -= weight;
	*first.hop_load -= weight;
	first.dest->references -= length;
	lq->tracked -= length;
	return length;
}

unsigned int
lnet_sends_completed(struct o2_lnet_queue *lq, struct o2_tx **txs, unsigned int count)
{
	size_t left = 0;

	for (size_t at = 0, length; at < count; at += length) {
		struct o2_tx *tx = txs[at];
		struct note *note = note_of(tx);

		length = 1;
		if (note->sent_at != 0 && likely((tx->status | note->resends) == 0)) {
			length = untrack_run(lq, txs + at, count - at);
		} else if (note->sent_at != 0) {
			unload(lq, tx, note);
			if (tx->status != 0 && take_failure(lq, tx, note))
				continue;
			untrack(lq, tx, note);
		}
		if (unlikely(left != at))
			memmove(txs + left, txs + at, length * sizeof(*txs));
		left += length;
	}
	return left;
}
