/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The rest of a burst. Successive descriptors are mostly alike in destination, portal, operation
 * and region, so what was checked and decided for one holds for those that follow it, whatever
 * their lengths. This loop compares each with that model, and keeps the writer's state in
 * registers. It stops at any descriptor that needs more, which the caller then takes by itself.
 */
#include "likeness.h"
#include "writer.h"

/* The writer's state, and the connection's, while the loop runs. */
struct run {
	uint8_t *at, *limit;
	struct tx *previous; /* the last of the copied, or the first of conn->awaiting */
	uint64_t cookie_serial;
	uint64_t bytes;
};

enum run_form {
	RUN_IMMEDIATES,
	RUN_RECORDS,
	/* Records that need no call of memcpy(), so that the loop has all the registers. */
	RUN_SHORT_RECORDS,
};

/* Make the descriptor wait as writer_add_request() does. Returns its LNet handle. */
static __rte_always_inline struct lnet_handle
take(struct o2_queue *queue, const struct likeness *like, struct run *run, struct tx *tx,
     enum pack_kind kind, uint64_t length)
{
	take_ownership(like, tx);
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

/* Copy a payload and clear its padding, in room for SHORT_COPY_MAX. False if it is longer. */
static __rte_always_inline bool
copy_short_padded(uint8_t *to, const uint8_t *from, size_t length)
{
	if (likely(length - 8 <= 8)) {
		memset(to + 8, 0, 8);
		return copy_in_two(to, from, length, 8);
	}
	if (length > SHORT_COPY_MAX)
		return false;
	memset(to + RTE_ALIGN_CEIL(length, 8) - 8, 0, 8);
	return copy_short(to, from, length);
}

/* Add a record to the open pack. False if it does not fit, or is too long for this form. */
static __rte_always_inline bool
add_record(struct o2_queue *queue, const struct likeness *like, struct run *run, struct tx *tx,
           enum pack_kind kind, uint64_t form, enum run_form run_form)
{
	struct pack_record *record = (struct pack_record *)run->at;
	uint8_t *payload = run->at + pack_record_size(kind, 0);
	const uint8_t *from = tx->pub.buf;
	uint64_t length = tx->pub.length, lengths;
	size_t size =
		(pack_record_size(kind, 0) + (kind == PACK_GET ? 0 : length) + 7) & ~(size_t)7;

	if (run_form == RUN_SHORT_RECORDS) {
		if (unlikely(!copy_short_padded(payload, from, length)))
			return false;
	} else if (unlikely((uintptr_t)run->at + size > (uintptr_t)run->limit) ||
	           unlikely(length > O2_INLINE_MAX)) {
		return false;
	} else if (kind != PACK_GET) {
		memset(run->at + size - 8, 0, 8);
		copy_to_message(queue->writer.conn, payload, from, length);
	}
	if (kind == PACK_GET) {
		record->match_bits = htole64(tx->pub.match_bits);
		record->hdr_data = htole64(length);
		lengths = (uint64_t)tx->pub.offset << 32;
	} else {
		/* A record has these pairs of members in the same order as a descriptor. */
		memcpy(record, &tx->pub.match_bits, 2 * sizeof(uint64_t));
		memcpy(&lengths, &tx->pub.length, sizeof(lengths));
	}
	lengths |= form;
	memcpy((uint8_t *)record + offsetof(struct pack_record, length), &lengths, sizeof(lengths));

	struct lnet_handle handle = take(queue, like, run, tx, kind, length);

	if (kind != PACK_PUT)
		*(struct lnet_handle *)(record + 1) = handle;
	run->at += size;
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

	const uint32_t length = tx->pub.length;
	const word_pair bits_and_data = *(const word_pair *)&tx->pub.match_bits;
	struct lnet_fields fields =
		request_fields(&tx->pub, kind, take(queue, like, run, tx, kind, length));

	fields.length = length;
	immediate_encode(conn, &queue->writer.ends, message, &fields);
	if (kind != PACK_GET) {
		/* This one store makes those of the same two members above dead. */
		*(word_pair *)RTE_PTR_ADD(
			message, offsetof(struct o2ib_immediate, lnet.match_bits)) = bits_and_data;
		copy_to_message(conn, message->payload, tx->pub.buf, length);
	}
	queue->burst.send_end(conn->qp, size);
	return true;
}

static __rte_always_inline unsigned int
copy_like(struct o2_queue *queue, struct tx *model, struct o2_tx *const *txs, unsigned int count,
          enum tx_state state, enum pack_kind kind, enum run_form run_form)
{
	const bool packed = run_form != RUN_IMMEDIATES;
	struct writer *writer = &queue->writer;
	struct conn *conn = writer->conn;
	const struct likeness like = likeness_of(model, state);
	struct run run = {writer->at, writer->limit, model, queue->cookie_serial, 0};
	const uint64_t form = (uint32_t)model->pub.portal << 16 | (uint32_t)kind << 24;

	/* Take no more short records than are sure to fit, so that none needs a check for room. */
	if (run_form == RUN_SHORT_RECORDS) {
		count = RTE_MIN(count, (uint32_t)(run.limit - run.at) /
		                               pack_record_size(kind, SHORT_COPY_MAX));
		if (unlikely(count == 0))
			return 0;
	}

	struct o2_tx *const *next = txs, *const *end = txs + count;

	do {
		struct tx *tx = tx_of(*next);

		if (!is_like(&like, tx, kind) ||
		    unlikely(!(packed ? add_record(queue, &like, &run, tx, kind, form, run_form)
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
#define COPY_LIKE(name, kind, form)                                                           \
	static __rte_noinline unsigned int name(struct o2_queue *queue, struct tx *model,     \
	                                        struct o2_tx *const *txs, unsigned int count, \
	                                        enum tx_state state)                          \
	{                                                                                     \
		return copy_like(queue, model, txs, count, state, kind, form);                \
	}

COPY_LIKE(pack_puts, PACK_PUT, RUN_RECORDS)
COPY_LIKE(pack_short_puts, PACK_PUT, RUN_SHORT_RECORDS)
COPY_LIKE(pack_acked_puts, PACK_PUT_ACKED, RUN_RECORDS)
COPY_LIKE(pack_gets, PACK_GET, RUN_RECORDS)
COPY_LIKE(post_puts, PACK_PUT, RUN_IMMEDIATES)
COPY_LIKE(post_acked_puts, PACK_PUT_ACKED, RUN_IMMEDIATES)
COPY_LIKE(post_gets, PACK_GET, RUN_IMMEDIATES)

/* The last credit, and checksums, are left to the caller. */
static __rte_noinline unsigned int
post_like(struct o2_queue *queue, struct tx *model, struct o2_tx *const *txs, unsigned int count,
          enum tx_state state)
{
	struct conn *conn = queue->writer.conn;

	if (conn->credits <= 1 || conn->inspected)
		return 0;
	writer_post(queue, &queue->writer);
	count = (model->pub.op == O2_GET ? post_gets
	         : model->pub.flags != 0
	                 ? post_acked_puts
	                 : post_puts)(queue, model, txs, RTE_MIN(count, conn->credits - 1), state);
	conn_count_posted(queue, conn, count);
	return count;
}

unsigned int
writer_copy_like(struct o2_queue *queue, struct tx *model, struct o2_tx *const *txs,
                 unsigned int count, enum tx_state state)
{
	if (queue->writer.pack_type == 0)
		return post_like(queue, model, txs, count, state);
	if (model->pub.op == O2_GET)
		return pack_gets(queue, model, txs, count, state);
	if (model->pub.flags != 0)
		return pack_acked_puts(queue, model, txs, count, state);
	if (model->pub.length > SHORT_COPY_MAX)
		return pack_puts(queue, model, txs, count, state);
	return pack_short_puts(queue, model, txs, count, state);
}
