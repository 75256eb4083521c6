/* SPDX-License-Identifier: BSD-3-Clause */
/* The server's data path: check and count what arrives, and supply sinks, sources and echoes. */
#include "data.h"

#include "model/payload.h"
#include "model/protocol.h"

static const uint32_t pool_buffers[DATA_POOLS] = {128, 128, 64, 16, 4};

static struct data_path *
path_of(const struct buffer *buffer)
{
	return buffer->pool->owner;
}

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
		stream->echoed(stream->owner, (uint32_t)match_bits, 1);
}

static struct stream *
stream_of(const struct buffer *buffer)
{
	return stream_find(&path_of(buffer)->streams, buffer->match_bits >> 32,
	                   buffer->task.tx->nid);
}

/* The server's own sends are echoes and the answers to GETs. */
static void
on_sent(struct task *task)
{
	struct buffer *buffer = container_of(task, struct buffer, task);

	path_of(buffer)->streams.closed.tally.n[task->tx->status == 0 ? COMPLETED : FAILED]++;
	pool_put(buffer);
}

static void
echo(struct buffer *buffer, const struct stream *stream)
{
	struct data_path *path = path_of(buffer);
	struct o2_tx *tx = buffer->task.tx;

	tx->portal = PORTAL_DATA;
	tx->match_bits = data_bits(stream->echo_to, (uint32_t)buffer->match_bits);
	payload_fill(tx->buf, tx->length, tx->match_bits, stream->verify);
	buffer->task.done = on_sent;
	worker_submit(path->worker, &buffer->task);
	path->streams.closed.tally.n[SENT]++;
}

static void
on_sink_filled(struct task *task)
{
	struct buffer *buffer = container_of(task, struct buffer, task);
	struct stream *stream = stream_of(buffer);
	const struct o2_tx *tx = task->tx;

	if (tx->status != 0) {
		path_of(buffer)->streams.closed.tally.n[FAILED]++;
	} else if (stream != NULL) {
		deliver(stream, buffer->match_bits, tx->buf, tx->actual);
		if (stream->echo_to != 0) {
			echo(buffer, stream);
			return;
		}
	}
	pool_put(buffer);
}

static void
answer_get(struct buffer *buffer, struct stream *stream, const struct o2_rx *rx)
{
	struct data_path *path = path_of(buffer);

	payload_fill(buffer->task.tx->buf, rx->length, rx->match_bits, stream->verify);
	buffer->task.done = on_sent;
	o2_rx_accept(path->worker->queue, rx, buffer->task.tx);
	path->streams.closed.tally.n[SENT]++;
	stream->tally.n[DELIVERED]++;
	stream->tally.n[BYTES] += rx->length;
}

static void
assign(struct buffer *buffer, const struct o2_rx *rx)
{
	struct o2_tx *tx = buffer->task.tx;

	buffer->match_bits = rx->match_bits;
	tx->nid = rx->nid;
	tx->via = rx->via;
	tx->length = rx->length;
}

static void
serve(struct buffer *buffer, const struct o2_rx *rx)
{
	struct o2_queue *queue = path_of(buffer)->worker->queue;

	assign(buffer, rx);

	struct stream *stream = stream_of(buffer);

	if (stream == NULL) { /* It closed while the message waited. */
		o2_rx_drop(queue, rx, 1);
		pool_put(buffer);
	} else if (rx->op == O2_GET) {
		answer_get(buffer, stream, rx);
	} else if (is_small_put(rx)) {
		deliver(stream, rx->match_bits, rx->data, rx->length);
		echo(buffer, stream);
		o2_rx_release(queue, rx, 1);
	} else {
		buffer->task.done = on_sink_filled;
		o2_rx_accept(queue, rx, buffer->task.tx);
	}
}

static void
receive_one(struct data_path *path, const struct o2_rx *rx)
{
	struct stream *stream = stream_find(&path->streams, rx->match_bits >> 32, rx->nid);
	struct o2_queue *queue = path->worker->queue;

	if (stream == NULL || rx->length > O2_MTU || !note_arrival(stream, rx)) {
		o2_rx_drop(queue, rx, 1);
		return;
	}

	struct pool *pool = &path->pools[data_pool_index(rx->length)];

	if (is_small_put(rx) && stream->echo_to == 0) {
		deliver(stream, rx->match_bits, rx->data, rx->length);
		o2_rx_release(queue, rx, 1);
	} else if (pool->buffers != NULL) {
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
echo_if_plain(struct data_path *path, struct stream *stream, const struct o2_rx *rx)
{
	if (rx->data == NULL || rx->portal != PORTAL_DATA ||
	    (uint32_t)rx->match_bits != stream->sequence.next)
		return 0;

	struct buffer *buffer = pool_take(&path->pools[data_pool_index(rx->length)]);

	if (buffer == NULL)
		return 0;
	assign(buffer, rx);
	echo(buffer, stream);
	deliver(stream, rx->match_bits, rx->data, rx->length);
	stream->after_small = ++stream->sequence.next;
	return 1;
}

static unsigned int
consume(struct data_path *path, const struct o2_rx *rxs, unsigned int count)
{
	struct stream *stream = stream_find(&path->streams, rxs->match_bits >> 32, rxs->nid);

	if (stream == NULL || stream->sequence.gaps != 0)
		return 0;
	if (stream->echo_to != 0)
		return echo_if_plain(path, stream, rxs);
	count = count_plain(stream, rxs, count, rxs->length);
	if (count == 0)
		return 0;
	if (stream->owner != NULL)
		stream->echoed(stream->owner, stream->sequence.next, count);
	stream->sequence.next += count;
	stream->after_small = stream->sequence.next;
	stream->tally.n[DELIVERED] += count;
	stream->tally.n[BYTES] += (uint64_t)count * rxs->length;
	return count;
}

static unsigned int
receive(void *context, struct worker *worker, const struct o2_rx *rxs, unsigned int count)
{
	count = consume(context, rxs, count);
	if (count == 0) {
		receive_one(context, rxs);
		return 1;
	}
	worker_release_later(worker, rxs, count);
	return count;
}

void
data_init(struct data_path *path, struct worker *worker)
{
	path->worker = worker;
	path->streams.node = worker->node;
	for (unsigned int i = 0; i < DATA_POOLS; i++)
		path->pools[i] = (struct pool){.owner = path, .serve = serve};
	worker->receivers[PORTAL_DATA] = (struct receiver){receive, path};
}

void
data_fini(struct data_path *path)
{
	streams_fini(&path->streams);
	for (unsigned int i = 0; i < DATA_POOLS; i++)
		pool_fini(&path->pools[i]);
}

struct data_path *
data_path_of(const struct worker *worker)
{
	return worker->receivers[PORTAL_DATA].context;
}

struct stream *
data_open(struct data_path *path, o2_nid_t nid, uint16_t flags, struct o2_error *error)
{
	for (unsigned int i = 0; i < DATA_POOLS; i++)
		if ((flags >> OPEN_POOLS_SHIFT & 1U << i) != 0 && path->pools[i].buffers == NULL &&
		    pool_fill(&path->pools[i], path->worker->node->port, 4096U << 2 * i,
		              pool_buffers[i], error) < 0)
			return NULL;
	return stream_open(&path->streams, nid, flags, error);
}
