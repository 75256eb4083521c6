/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The rest of a burst. Successive descriptors are mostly alike in destination, portal, operation
 * and region, so what was checked and decided for one holds for those that follow it, whatever
 * their lengths. This loop compares each with that model, and keeps the writer's state in
 * registers. It stops at any descriptor that needs more, which the caller then takes by itself.
 */
#include "writer.h"

/* What the descriptors of a run have in common. */
struct likeness {
	word_pair nid_and_via;
	uint32_t shape; /* portal, op and flags */
	const struct o2_mem *mem;
	word_pair owner; /* the submitter, and no deadline */
	uint8_t state;
};

/* The writer's state, and the connection's, while the loop runs. */
struct run {
	uint8_t *at, *limit;
	struct tx *previous; /* the last of the copied, or the first of conn->awaiting */
	uint64_t cookie_serial;
	uint64_t bytes;
};

static inline uint32_t
shape_of(const struct o2_tx *tx)
{
	uint32_t shape;

	memcpy(&shape, (const uint8_t *)tx + offsetof(struct o2_tx, portal), sizeof(shape));
	return shape;
}

static __rte_always_inline bool
is_like(const struct likeness *like, const struct tx *tx, enum pack_kind kind)
{
	const struct o2_tx *pub = &tx->pub;

	/* Each test is a branch of its own, which costs less than combining their results. */
	if (unlikely(tx->state != like->state))
		return false;
	if (unlikely(!pair_is_zero(*(const word_pair *)&pub->nid ^ like->nid_and_via)))
		return false;
	if (unlikely(shape_of(pub) != like->shape))
		return false;
	if (unlikely((pub->iovcnt | pub->timeout_ms) != 0))
		return false;
	if (unlikely(pub->mem != like->mem))
		return false;
	if (unlikely(pub->buf == NULL))
		return false;
	return kind == PACK_PUT || like->mem == NULL ||
	       region_holds(like->mem, pub->buf, pub->length);
}

/* Make the descriptor wait as writer_add_request() does. Returns its LNet handle. */
static __rte_always_inline struct lnet_handle
take(struct o2_queue *queue, const struct likeness *like, struct run *run, struct tx *tx,
     enum pack_kind kind, uint64_t length)
{
	RTE_BUILD_BUG_ON(offsetof(struct tx, deadline) != offsetof(struct tx, submitter) + 8);
	*(word_pair *)&tx->submitter = like->owner;
	run->bytes += length;
	if (kind == PACK_PUT) {
		tx_succeed(tx, length);
		tx_enter(tx, TX_COPIED);
		STAILQ_NEXT(run->previous, entry) = tx;
		run->previous = tx;
		return LNET_NO_HANDLE;
	}

	uint32_t index = tx->index;
	uint64_t cookie = (run->cookie_serial += UINT64_C(1) << COOKIE_INDEX_BITS) | index;

	queue->awaited[index] = (struct awaited){cookie, tx};
	tx_enter(tx, kind == PACK_GET ? TX_AWAIT_REPLY : TX_AWAIT_ACK);
	/* LIST_INSERT_HEAD(), with the list's own head left for the end of the run. */
	tx->awaiting.le_next = run->previous;
	run->previous->awaiting.le_prev = &tx->awaiting.le_next;
	run->previous = tx;
	return (struct lnet_handle){queue->instance, cookie};
}

/* Add a record to the open pack. False if it does not fit. */
static __rte_always_inline bool
add_record(struct o2_queue *queue, const struct likeness *like, struct run *run, struct tx *tx,
           enum pack_kind kind, uint64_t form)
{
	struct pack_record *record = (struct pack_record *)run->at;
	uint8_t *payload = run->at + pack_record_size(kind, 0);
	const uint8_t *from = tx->pub.buf;
	uint64_t length = tx->pub.length, lengths;
	uint8_t *next = payload + (kind == PACK_GET ? 0 : (length + 7) & ~UINT64_C(7));

	if (unlikely((uintptr_t)next > (uintptr_t)run->limit))
		return false;
	if (kind == PACK_GET) {
		if (unlikely(length > O2_INLINE_MAX))
			return false;
		record->match_bits = htole64(tx->pub.match_bits);
		record->hdr_data = htole64(length);
		lengths = (uint64_t)tx->pub.offset << 32;
	} else {
		memset(next - 8, 0, 8);
		if (unlikely(!copy_short(payload, from, length))) {
			if (length > O2_INLINE_MAX)
				return false;
			copy_to_message(queue->writer.conn, payload, from, length);
		}
		/* A record has these pairs of members in the same order as a descriptor. */
		memcpy(record, &tx->pub.match_bits, 2 * sizeof(uint64_t));
		memcpy(&lengths, &tx->pub.length, sizeof(lengths));
	}
	lengths |= form;
	memcpy((uint8_t *)record + offsetof(struct pack_record, length), &lengths, sizeof(lengths));

	struct lnet_handle handle = take(queue, like, run, tx, kind, length);

	if (kind != PACK_PUT)
		*(struct lnet_handle *)(record + 1) = handle;
	run->at = next;
	return true;
}

/* Post an IMMEDIATE. The caller counts its credit and its operation. False if there is no room. */
static __rte_always_inline bool
post_immediate(struct o2_queue *queue, struct conn *conn, const struct likeness *like,
               struct run *run, struct tx *tx, enum pack_kind kind)
{
	if (unlikely(tx->pub.length > O2_INLINE_MAX))
		return false;

	uint32_t size = sizeof(struct o2ib_immediate) + (kind == PACK_GET ? 0 : tx->pub.length);
	struct o2ib_immediate *message = queue->burst.send_begin(conn->qp, size);

	if (unlikely(message == NULL))
		return false;

	uint32_t length = tx->pub.length;
	struct lnet_fields fields =
		request_fields(&tx->pub, kind, take(queue, like, run, tx, kind, length));

	fields.length = length;
	immediate_encode(conn, &queue->writer.ends, message, &fields);
	if (kind != PACK_GET)
		copy_to_message(conn, message->payload, tx->pub.buf, length);
	queue->burst.send_end(conn->qp, size);
	return true;
}

static __rte_always_inline unsigned int
copy_like(struct o2_queue *queue, struct tx *model, struct o2_tx *const *txs, unsigned int count,
          enum tx_state state, enum pack_kind kind, bool packed)
{
	struct writer *writer = &queue->writer;
	struct conn *conn = writer->conn;
	const struct likeness like = {
		*(const word_pair *)&model->pub.nid,
		shape_of(&model->pub),
		model->pub.mem,
		{(uintptr_t)model->submitter, 0},
		state,
	};
	struct run run = {writer->at, writer->limit, model, queue->cookie_serial, 0};
	const uint64_t form = (uint32_t)model->pub.portal << 16 | (uint32_t)kind << 24;
	struct o2_tx *const *next = txs, *const *end = txs + count;

	do {
		struct tx *tx = tx_of(*next);

		if (!is_like(&like, tx, kind) ||
		    unlikely(!(packed ? add_record(queue, &like, &run, tx, kind, form)
		                      : post_immediate(queue, conn, &like, &run, tx, kind))))
			break;
	} while (++next != end);
	count = next - txs;
	writer->requests += count;
	*(kind == PACK_GET ? &writer->asked_bytes : &writer->payload_bytes) += run.bytes;
	if (kind == PACK_PUT) {
		writer->last_copied = run.previous;
	} else {
		queue->cookie_serial = run.cookie_serial;
		conn->awaiting.lh_first = run.previous;
		run.previous->awaiting.le_prev = &conn->awaiting.lh_first;
	}
	if (packed)
		writer->at = run.at;
	return count;
}

/* Each kind and form gets a loop of its own, in which those are constants. */
#define COPY_LIKE(name, kind, packed)                                                         \
	static __rte_noinline unsigned int name(struct o2_queue *queue, struct tx *model,     \
	                                        struct o2_tx *const *txs, unsigned int count, \
	                                        enum tx_state state)                          \
	{                                                                                     \
		return copy_like(queue, model, txs, count, state, kind, packed);              \
	}

COPY_LIKE(pack_puts, PACK_PUT, true)
COPY_LIKE(pack_acked_puts, PACK_PUT_ACKED, true)
COPY_LIKE(pack_gets, PACK_GET, true)
COPY_LIKE(post_puts, PACK_PUT, false)
COPY_LIKE(post_acked_puts, PACK_PUT_ACKED, false)
COPY_LIKE(post_gets, PACK_GET, false)

unsigned int
writer_copy_like(struct o2_queue *queue, struct tx *model, struct o2_tx *const *txs,
                 unsigned int count, enum tx_state state)
{
	struct conn *conn = queue->writer.conn;
	bool is_get = model->pub.op == O2_GET, acked = model->pub.flags != 0;

	if (queue->writer.pack_type != 0)
		return (is_get  ? pack_gets
		        : acked ? pack_acked_puts
		                : pack_puts)(queue, model, txs, count, state);
	/* The last credit, and checksums, are left to the caller. */
	if (conn->credits <= 1 || conn->inspected)
		return 0;
	writer_post(queue, &queue->writer);
	count = (is_get  ? post_gets
	         : acked ? post_acked_puts
	                 : post_puts)(queue, model, txs, RTE_MIN(count, conn->credits - 1), state);
	conn->credits -= count;
	conn->posted += count;
	conn->peer->moved = true;
	COUNT_N(queue, tx_wire_messages, count);
	return count;
}
