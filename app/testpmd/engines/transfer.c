/* SPDX-License-Identifier: BSD-3-Clause */
/* The data path of --op put, put-ack and get: write payloads, submit them, and take them back. */
#include "transfer.h"

#include "model/payload.h"

static struct transfer *
transfer_of(struct activity *activity)
{
	return container_of(activity, struct transfer, flow.activity);
}

/* The messages that no longer take a place in the window. */
static uint64_t
answered(const struct transfer *transfer)
{
	return transfer->echoes != NULL ? transfer->echoed : transfer->flow.tally.n[COMPLETED];
}

static uint64_t
next_bits(const struct transfer *transfer)
{
	return data_bits(transfer->handle, (uint32_t)transfer->flow.tally.n[SENT]);
}

/* Build PUTs in the send buffer. They have no descriptors, so they are complete at once. */
static unsigned int
put_in_place(struct transfer *transfer, unsigned int count)
{
	struct o2_queue *queue = transfer->queue;
	struct o2_put *put = &transfer->put;
	const bool whole = transfer->flow.spec->verify;
	const uint32_t length = put->length;
	const uint64_t first = next_bits(transfer), end = first + count;
	uint64_t bits = first;

	for (; bits < end; bits++) {
		put->match_bits = bits;

		void *room = o2_put_reserve(queue, put);

		if (unlikely(room == NULL))
			break;
		payload_fill(room, length, bits, whole);
	}
	transfer->flow.tally.n[SENT] += bits - first;
	transfer->flow.tally.n[COMPLETED] += bits - first;
	return bits - first;
}

/* Build PUTs in the send buffer, with descriptors that wait for their ACKs. */
static unsigned int
put_acked_in_place(struct transfer *transfer, unsigned int count)
{
	const bool whole = transfer->flow.spec->verify;
	const uint32_t length = transfer->put.length;
	struct o2_tx **top = &transfer->txs[transfer->idle];
	const uint64_t first = next_bits(transfer), end = first + count;
	uint64_t bits = first;

	for (; bits < end; bits++) {
		struct o2_tx *tx = *--top;

		tx->match_bits = bits;
		tx->flags = O2_TX_ACK;

		void *room = o2_tx_reserve(transfer->queue, tx);

		if (unlikely(room == NULL)) {
			tx->flags = transfer->flags;
			break;
		}
		payload_fill(room, length, bits, whole);
	}
	transfer->idle -= bits - first;
	transfer->flow.tally.n[SENT] += bits - first;
	return bits - first;
}

/* Move each descriptor's buffer on to its next place in the working set. */
static void
rotate_buffers(const struct transfer *transfer, struct o2_tx *const *txs, unsigned int count)
{
	for (unsigned int i = 0; i < count; i++) {
		size_t offset = RTE_PTR_DIFF(txs[i]->buf, transfer->flow.buffers);

		txs[i]->buf = RTE_PTR_ADD(transfer->flow.buffers,
		                          (offset + transfer->lap_bytes) % transfer->set_bytes);
	}
}

/* Number and fill the descriptors on top of the stack. */
static struct o2_tx **
prepare(struct transfer *transfer, unsigned int count)
{
	const struct spec *spec = transfer->flow.spec;
	struct o2_tx **txs = &transfer->txs[transfer->idle - count];
	const uint64_t first = next_bits(transfer);
	const bool whole = spec->verify;

	if (transfer->lap_bytes != 0)
		rotate_buffers(transfer, txs, count);
	for (unsigned int i = 0; i < count && spec->mix.count > 1; i++)
		txs[i]->length = mix_draw(&spec->mix, (uint32_t)first + i);
	if (spec->op == OP_GET) {
		for (unsigned int i = 0; i < count; i++)
			txs[i]->match_bits = first + i;
		return txs;
	}
	for (unsigned int i = 0; i < count; i++) {
		txs[i]->match_bits = first + i;
		payload_fill(txs[i]->buf, txs[i]->length, first + i, whole);
	}
	return txs;
}

/* Send messages from buffers. With ack, the first asks for an ACK. Returns how many were taken. */
static unsigned int
add_descriptors(struct transfer *transfer, unsigned int count, bool ack)
{
	struct flow *flow = &transfer->flow;
	struct o2_tx **txs = prepare(transfer, count);
	unsigned int taken;

	if (ack)
		txs[0]->flags = O2_TX_ACK;
	if (flow->spec->ring && transfer->queue != NULL)
		taken = o2_tx_enqueue(transfer->queue, txs, count);
	else if (flow->rail != NULL || (flow->spec->interleave && transfer->queue != NULL))
		taken = o2_tx_add(transfer->queue, txs, count);
	else
		taken = o2_lnet_tx_burst(flow->worker->lnet, txs, count);
	if (unlikely(taken < count)) {
		memmove(txs, txs + taken, (count - taken) * sizeof(*txs));
		txs[0]->flags = transfer->flags;
	}
	transfer->idle -= taken;
	flow->tally.n[SENT] += taken;
	return taken;
}

/*
 * Hand messages to the library: in place while they can go at once, and the rest from buffers. With
 * ack, the first asks for an ACK. Returns how many were taken. They may still need doorbell().
 */
static unsigned int
add_messages(struct transfer *transfer, unsigned int count, bool ack)
{
	unsigned int done = 0;

	if (transfer->in_place && transfer->flags == O2_TX_ACK)
		done = put_acked_in_place(transfer, count);
	else if (transfer->in_place && (!ack || (done = put_acked_in_place(transfer, 1)) == 1))
		done += put_in_place(transfer, count - done);
	return done == count ? done
	                     : done + add_descriptors(transfer, count - done, ack && done == 0);
}

static void
doorbell(const struct transfer *transfer)
{
	if (transfer->queue != NULL)
		o2_tx_submit(transfer->queue);
}

/* How many of the allowed messages fit in the window and in one burst. */
static unsigned int
room(const struct transfer *transfer, uint64_t allowed)
{
	const struct flow *flow = &transfer->flow;
	uint64_t sent = flow->tally.n[SENT];
	uint64_t count = RTE_MIN(allowed, transfer->burst);

	count = RTE_MIN(count, (uint64_t)transfer->idle);
	count = RTE_MIN(count, answered(transfer) + flow->window - sent);
	/* Within a burst, the numbers must not wrap into the handle. */
	return RTE_MIN(count, (1ULL << 32) - (uint32_t)sent);
}

static uint64_t
unsent(const struct transfer *transfer)
{
	return transfer->flow.limit - transfer->flow.tally.n[SENT];
}

/* A step that sends nothing ends with this, which notices the end of the run. */
static unsigned int
check_end(struct transfer *transfer)
{
	const struct flow *flow = &transfer->flow;

	if (unsent(transfer) == 0 && transfer->idle == transfer->total && !transfer->draining &&
	    !transfer->query.busy && (answered(transfer) >= flow->limit || flow->error[0] != '\0'))
		transfer->drain(transfer);
	return 0;
}

/* As add_messages(). If it is time for a probe, the first message is one. */
static unsigned int
add_with_probe(struct transfer *transfer, unsigned int count)
{
	struct flow *flow = &transfer->flow;

	if (transfer->probing)
		return add_messages(transfer, count, false);

	uint64_t now = ticks_now();

	if (unlikely(now >= flow->stop_at)) {
		flow->limit = flow->tally.n[SENT];
		return 1;
	}
	if (now < transfer->next_probe)
		return add_messages(transfer, count, false);
	transfer->probe = (uint32_t)flow->tally.n[SENT];
	transfer->probe_sent = now;
	transfer->next_probe = now + transfer->probe_gap;
	/* Without an echo, only an ACK shows when a PUT has arrived. */
	count = add_messages(transfer, count, flow->spec->op != OP_GET && transfer->echoes == NULL);
	transfer->probing = count > 0;
	return count;
}

unsigned int
transfer_stream(struct activity *activity)
{
	struct transfer *transfer = transfer_of(activity);
	unsigned int count = room(transfer, unsent(transfer));

	if (count == 0)
		return check_end(transfer);
	count = add_with_probe(transfer, count);
	doorbell(transfer);
	return count;
}

unsigned int
transfer_interleaved(struct activity *activity)
{
	struct transfer *transfer = transfer_of(activity);
	unsigned int count = 0, before;

	if (transfer->first->flow.activity.step == NULL) /* The first flow has ended. */
		return transfer_stream(activity);
	if (transfer != transfer->first)
		return check_end(transfer);
	do {
		before = count;
		for (struct transfer *turn = transfer; turn != NULL; turn = turn->next)
			if (turn->flow.activity.step != NULL && room(turn, unsent(turn)) > 0)
				count += count == 0 ? add_with_probe(turn, 1)
				                    : add_messages(turn, 1, false);
	} while (count > before && count < transfer->burst);
	doorbell(transfer);
	return count + check_end(transfer);
}

unsigned int
transfer_paced(struct activity *activity)
{
	struct transfer *transfer = transfer_of(activity);
	unsigned int count = room(transfer, flow_allowance(&transfer->flow, ticks_now()));

	if (count == 0)
		return check_end(transfer);
	count = add_messages(transfer, count, false);
	doorbell(transfer);
	return count;
}

/* Once the latest message is answered, send the next. The clock is read while that is on its way.
 */
static bool
send_next(struct transfer *transfer)
{
	struct flow *flow = &transfer->flow;
	uint64_t sent = flow->tally.n[SENT];
	bool more = sent < flow->limit;

	if (answered(transfer) < sent ||
	    (more && (transfer->idle == 0 || add_messages(transfer, 1, false) == 0)))
		return false;
	if (more)
		doorbell(transfer);
	if (flow->latency.samples == sent)
		return more;

	uint64_t now = ticks_now();

	flow_record_ticks(flow, sent == 1 ? flow->started : transfer->probe_sent, now);
	transfer->probe_sent = now;
	return true;
}

unsigned int
transfer_pingpong(struct activity *activity)
{
	return send_next(transfer_of(activity)) ? 1 : check_end(transfer_of(activity));
}

/* These messages have been answered: record those that were being timed. */
static void
time_answers(struct transfer *transfer, uint32_t first, uint32_t count)
{
	struct flow *flow = &transfer->flow;

	if (flow->interval != 0) {
		uint64_t sent = flow->tally.n[SENT], now = ticks_now();
		uint64_t index = sent - ((uint32_t)sent - first);

		for (uint32_t i = 0; i < count; i++)
			flow_record_ticks(flow, flow_due(flow, index + i), now);
	} else if (transfer->probing && transfer->probe - first < count) {
		flow_record_ticks(flow, transfer->probe_sent, ticks_now());
		transfer->probing = false;
	}
}

void
transfer_echoed(void *owner, uint32_t first, uint32_t count)
{
	struct transfer *transfer = owner;

	transfer->echoed = RTE_MIN(transfer->echoed + count, transfer->flow.tally.n[SENT]);
	if (transfer->flow.activity.step == transfer_pingpong)
		send_next(transfer);
	else
		time_answers(transfer, first, count);
}

/* This node receives the data of its GETs, so it checks and counts that itself. */
static void
check_gets(struct flow *flow, struct o2_tx *const *txs, unsigned int count)
{
	const bool whole = flow->spec->verify;
	uint64_t bytes = 0;

	for (unsigned int i = 0; i < count; i++) {
		const struct o2_tx *tx = txs[i];

		bytes += tx->actual;
		if (unlikely(tx->actual != tx->length ||
		             !payload_check(tx->buf, tx->length, tx->match_bits, whole)))
			flow->tally.n[CORRUPT]++;
	}
	flow->tally.n[DELIVERED] += count;
	flow->tally.n[BYTES] += bytes;
}

unsigned int
transfer_done(struct sender *sender, struct o2_tx *const *txs, unsigned int count)
{
	struct transfer *transfer = container_of(sender, struct transfer, sender);
	struct o2_tx **top = &transfer->txs[transfer->idle];
	struct flow *flow = &transfer->flow;
	const uint32_t probe = transfer->probe;
	const bool paced = flow->interval != 0;
	unsigned int done = 0;

	if (unlikely(txs[0]->status != 0)) {
		transfer->txs[transfer->idle++] = txs[0];
		flow->tally.n[FAILED]++;
		flow_fail_status(flow, txs[0]->op == O2_GET ? "a GET failed" : "a PUT failed",
		                 txs[0]->status);
		return 1;
	}
	for (; done < count && txs[done]->user == sender && txs[done]->status == 0; done++) {
		struct o2_tx *tx = txs[done];

		top[done] = tx;
		if (unlikely(paced || (uint32_t)tx->match_bits == probe) &&
		    transfer->echoes == NULL) {
			time_answers(transfer, (uint32_t)tx->match_bits, 1);
			tx->flags = transfer->flags;
		}
	}
	transfer->idle += done;
	flow->tally.n[COMPLETED] += done;
	if (flow->spec->op == OP_GET)
		check_gets(flow, txs, done);
	return done;
}
