/* SPDX-License-Identifier: BSD-3-Clause */
/* The server's data path: check and count what arrives, and supply sinks, sources and echoes. */
#include "payload.h"
#include "protocol.h"
#include "server.h"
#include "transfer.h"
#include "worker.h"

static bool
is_small_put(const struct o2_rx *rx)
{
	return rx->op == O2_PUT && (rx->data != NULL || rx->length == 0);
}

/* False for a repeat. */
static bool
note_arrival(struct stream *stream, const struct o2_rx *rx)
{
	uint32_t number = (uint32_t)rx->match_bits;

	if (!sequence_note(&stream->sequence, number)) {
		stream->tally.n[REPEATED]++;
		return false;
	}
	if (!stream->ordered || !is_small_put(rx))
		return true;
	if (number - stream->after_small > INT32_MAX)
		stream->tally.n[REORDERED]++;
	else
		stream->after_small = number + 1;
	return true;
}

static void
deliver(struct stream *stream, uint64_t match_bits, const void *data, uint32_t length)
{
	stream->tally.n[DELIVERED]++;
	stream->tally.n[BYTES] += length;
	stream->tally.n[CORRUPT] += !payload_check(data, length, match_bits, stream->verify);
	if (stream->owner != NULL)
		transfer_echoed(stream->owner, (uint32_t)match_bits, 1);
}

static struct stream *
stream_of(const struct slot *slot)
{
	return server_stream(slot->pool->server, slot->match_bits >> 32, slot->task.tx->nid);
}

/* The server's own sends are echoes and the answers to GETs. */
static void
on_sent(struct task *task)
{
	struct slot *slot = container_of(task, struct slot, task);

	slot->pool->server->closed.tally.n[task->tx->status == 0 ? COMPLETED : FAILED]++;
	pool_put(slot);
}

static void
echo(struct slot *slot, const struct stream *stream)
{
	struct server *server = slot->pool->server;
	struct o2_tx *tx = slot->task.tx;

	tx->portal = PORTAL_DATA;
	tx->match_bits = data_bits(stream->echo_to, (uint32_t)slot->match_bits);
	payload_fill(tx->buf, tx->length, tx->match_bits, stream->verify);
	slot->task.done = on_sent;
	worker_submit(server->worker, &slot->task);
	server->closed.tally.n[SENT]++;
}

static void
on_sink_filled(struct task *task)
{
	struct slot *slot = container_of(task, struct slot, task);
	struct stream *stream = stream_of(slot);
	const struct o2_tx *tx = task->tx;

	if (tx->status != 0) {
		slot->pool->server->closed.tally.n[FAILED]++;
	} else if (stream != NULL) {
		deliver(stream, slot->match_bits, tx->buf, tx->actual);
		if (stream->echo_to != 0) {
			echo(slot, stream);
			return;
		}
	}
	pool_put(slot);
}

static void
answer_get(struct slot *slot, struct stream *stream, const struct o2_rx *rx)
{
	struct server *server = slot->pool->server;

	payload_fill(slot->task.tx->buf, rx->length, rx->match_bits, stream->verify);
	slot->task.done = on_sent;
	o2_rx_accept(server->worker->queue, rx, slot->task.tx);
	server->closed.tally.n[SENT]++;
	stream->tally.n[DELIVERED]++;
	stream->tally.n[BYTES] += rx->length;
}

static void
assign(struct slot *slot, const struct o2_rx *rx)
{
	struct o2_tx *tx = slot->task.tx;

	slot->match_bits = rx->match_bits;
	tx->nid = rx->nid;
	tx->via = rx->via;
	tx->length = rx->length;
}

void
server_serve_data(struct slot *slot, const struct o2_rx *rx)
{
	struct o2_queue *queue = slot->pool->server->worker->queue;

	assign(slot, rx);

	struct stream *stream = stream_of(slot);

	if (stream == NULL) { /* It closed while the message waited. */
		o2_rx_drop(queue, rx, 1);
		pool_put(slot);
	} else if (rx->op == O2_GET) {
		answer_get(slot, stream, rx);
	} else if (is_small_put(rx)) {
		deliver(stream, rx->match_bits, rx->data, rx->length);
		echo(slot, stream);
		o2_rx_release(queue, rx, 1);
	} else {
		slot->task.done = on_sink_filled;
		o2_rx_accept(queue, rx, slot->task.tx);
	}
}

void
server_receive(struct server *server, const struct o2_rx *rx)
{
	struct stream *stream = server_stream(server, rx->match_bits >> 32, rx->nid);
	struct o2_queue *queue = server->worker->queue;

	if (stream == NULL || rx->length > O2_MTU || !note_arrival(stream, rx)) {
		o2_rx_drop(queue, rx, 1);
		return;
	}

	struct pool *pool = &server->data[server_pool_index(rx->length)];

	if (is_small_put(rx) && stream->echo_to == 0) {
		deliver(stream, rx->match_bits, rx->data, rx->length);
		o2_rx_release(queue, rx, 1);
	} else if (pool->slots != NULL) {
		pool_serve(pool, rx);
	} else {
		o2_rx_drop(queue, rx, 1);
	}
}

/* How many of the leading messages have this length, and are the stream's next ones, intact. */
static __rte_always_inline unsigned int
count_plain(const struct stream *stream, const struct o2_rx *rxs, unsigned int count,
            uint32_t length)
{
	const uint64_t first = data_bits(stream->handle, stream->sequence.next);
	const o2_nid_t nid = stream->nid;
	uint64_t expected = first;

	for (const struct o2_rx *rx = rxs; rx < rxs + count; rx++, expected++)
		if (rx->match_bits != expected || rx->nid != nid || rx->portal != PORTAL_DATA ||
		    rx->length != length || rx->data == NULL ||
		    !payload_check(rx->data, length, expected, stream->verify))
			break;
	return expected - first;
}

/* The echo has a payload of its own, so it can leave before the message is checked. */
static unsigned int
echo_if_plain(struct server *server, struct stream *stream, const struct o2_rx *rx)
{
	if (rx->data == NULL || rx->portal != PORTAL_DATA ||
	    (uint32_t)rx->match_bits != stream->sequence.next)
		return 0;

	struct slot *slot = pool_take(&server->data[server_pool_index(rx->length)]);

	if (slot == NULL)
		return 0;
	assign(slot, rx);
	echo(slot, stream);
	deliver(stream, rx->match_bits, rx->data, rx->length);
	stream->after_small = ++stream->sequence.next;
	return 1;
}

unsigned int
server_consume(struct server *server, const struct o2_rx *rxs, unsigned int count)
{
	struct stream *stream = server_stream(server, rxs->match_bits >> 32, rxs->nid);

	if (stream == NULL || stream->sequence.gaps != 0)
		return 0;
	if (stream->echo_to != 0)
		return echo_if_plain(server, stream, rxs);
	/* With a constant length, the check is one comparison. */
	if (rxs->length == sizeof(uint64_t))
		count = count_plain(stream, rxs, count, sizeof(uint64_t));
	else
		count = count_plain(stream, rxs, count, rxs->length);
	if (count == 0)
		return 0;
	if (stream->owner != NULL)
		transfer_echoed(stream->owner, stream->sequence.next, count);
	stream->sequence.next += count;
	stream->after_small = stream->sequence.next;
	stream->tally.n[DELIVERED] += count;
	stream->tally.n[BYTES] += (uint64_t)count * rxs->length;
	return count;
}
