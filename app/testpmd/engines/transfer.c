/* SPDX-License-Identifier: BSD-3-Clause */
/* The hot path of --op put and get: write payloads, submit them, and take them back. */
#include "transfer.h"

#include "model/payload.h"

/* The messages that no longer take a place in the window. */
static uint64_t
answered(const struct transfer *transfer)
{
	return transfer->echoes != NULL ? transfer->echoed : transfer->flow.tally.n[COMPLETED];
}

/* Number and fill the descriptors on top of the stack. */
static struct o2_tx **
prepare(struct transfer *transfer, unsigned int count)
{
	const struct spec *spec = transfer->flow.spec;
	uint64_t bits = data_bits(transfer->handle, (uint32_t)transfer->flow.tally.n[SENT]);
	struct o2_tx **txs = &transfer->txs[transfer->idle - count];

	for (unsigned int i = 0; i < count; i++, bits++) {
		txs[i]->match_bits = bits;
		if (spec->mix.count > 1)
			txs[i]->length = mix_draw(&spec->mix, (uint32_t)bits);
		if (spec->op == OP_PUT)
			payload_fill(txs[i]->buf, txs[i]->length, bits, spec->verify);
	}
	return txs;
}

static unsigned int
submit(struct transfer *transfer, struct o2_tx **txs, unsigned int count)
{
	unsigned int taken = transfer->submit(transfer->flow.worker->queue, txs, count);

	if (unlikely(taken < count))
		memmove(txs, txs + taken, (count - taken) * sizeof(*txs));
	transfer->idle -= taken;
	transfer->flow.tally.n[SENT] += taken;
	return taken;
}

/* How many of those allowed fit in the window and in one burst. */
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

static unsigned int
rest(struct transfer *transfer)
{
	const struct flow *flow = &transfer->flow;

	if (flow->tally.n[SENT] == flow->limit && transfer->idle == transfer->total &&
	    !transfer->draining && !transfer->query.busy &&
	    (answered(transfer) >= flow->limit || flow->error[0] != '\0'))
		transfer->drain(transfer);
	return 0;
}

/* A PUT's completion says nothing of its arrival, unless it asks for an ACK. */
static uint16_t
timed_flags(const struct transfer *transfer)
{
	return transfer->flow.spec->op == OP_PUT && transfer->echoes == NULL ? O2_TX_ACK : 0;
}

unsigned int
transfer_stream(struct activity *activity)
{
	struct flow *flow = container_of(activity, struct flow, activity);
	struct transfer *transfer = container_of(flow, struct transfer, flow);
	unsigned int count = room(transfer, flow->limit - flow->tally.n[SENT]);

	if (count == 0)
		return rest(transfer);

	struct o2_tx **txs = prepare(transfer, count);

	if (transfer->probing)
		return submit(transfer, txs, count);

	uint64_t now = ticks_now();

	if (unlikely(now >= flow->stop_at)) {
		flow->limit = flow->tally.n[SENT];
		return 1;
	}
	if (now < transfer->next_probe)
		return submit(transfer, txs, count);
	transfer->probe = (uint32_t)flow->tally.n[SENT];
	transfer->probe_sent = now;
	transfer->next_probe = now + transfer->probe_gap;
	txs[0]->flags = timed_flags(transfer);
	count = submit(transfer, txs, count);
	transfer->probing = count > 0;
	if (count == 0)
		txs[0]->flags = 0;
	return count;
}

unsigned int
transfer_paced(struct activity *activity)
{
	struct flow *flow = container_of(activity, struct flow, activity);
	struct transfer *transfer = container_of(flow, struct transfer, flow);
	unsigned int count = room(transfer, flow_allowance(flow, ticks_now()));

	if (count == 0)
		return rest(transfer);

	struct o2_tx **txs = prepare(transfer, count);

	for (unsigned int i = 0; i < count; i++)
		txs[i]->flags = timed_flags(transfer);
	return submit(transfer, txs, count);
}

/* The clock is read once per round trip, while the next message is on its way. */
unsigned int
transfer_pingpong(struct activity *activity)
{
	struct flow *flow = container_of(activity, struct flow, activity);
	struct transfer *transfer = container_of(flow, struct transfer, flow);
	uint64_t sent = flow->tally.n[SENT];

	if (answered(transfer) < sent)
		return rest(transfer);

	bool more = sent < flow->limit;

	if (more && (transfer->idle == 0 || submit(transfer, prepare(transfer, 1), 1) == 0))
		return 0;
	if (flow->latency.samples == sent)
		return more ? 1 : rest(transfer);

	uint64_t now = ticks_now();

	flow_record_ticks(flow, sent == 1 ? flow->started : transfer->probe_sent, now);
	transfer->probe_sent = now;
	return 1;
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
	time_answers(transfer, first, count);
}

static void
complete_one(struct transfer *transfer, struct o2_tx *tx)
{
	struct flow *flow = &transfer->flow;

	transfer->txs[transfer->idle++] = tx;
	tx->flags = 0;
	if (tx->status != 0) {
		flow->tally.n[FAILED]++;
		flow_fail_status(flow, tx->op == O2_GET ? "a GET failed" : "a PUT failed",
		                 tx->status);
		return;
	}
	flow->tally.n[COMPLETED]++;
	time_answers(transfer, (uint32_t)tx->match_bits, 1);
	if (tx->op == O2_GET) {
		flow->tally.n[DELIVERED]++;
		flow->tally.n[BYTES] += tx->actual;
		flow->tally.n[CORRUPT] +=
			tx->actual != tx->length ||
			!payload_check(tx->buf, tx->length, tx->match_bits, flow->spec->verify);
	}
}

unsigned int
transfer_done(struct sender *sender, struct o2_tx *const *txs, unsigned int count)
{
	struct transfer *transfer = container_of(sender, struct transfer, sender);
	struct o2_tx **top = &transfer->txs[transfer->idle];
	unsigned int plain = 0;

	RTE_BUILD_BUG_ON(O2_PUT != 0);
	for (; plain < count; plain++) {
		struct o2_tx *tx = txs[plain];

		if (tx->user != sender || (tx->status | tx->flags | tx->op) != 0)
			break;
		top[plain] = tx;
	}
	if (plain == 0) {
		complete_one(transfer, txs[0]);
		return 1;
	}
	transfer->idle += plain;
	transfer->flow.tally.n[COMPLETED] += plain;
	return plain;
}
