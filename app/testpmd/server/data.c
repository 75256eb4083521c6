/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The server's data path. Small messages that are next in their stream are handled a burst at a
 * time, in the receive and send buffers. Any other message is served alone, with a buffer from a
 * pool.
 */
#include "data.h"

#include <errno.h>

#include "common/process.h"
#include "model/payload.h"
#include "model/protocol.h"

static const uint32_t pool_buffers[DATA_POOLS] = {128, 128, 64, 16, 4};

static struct streams *
streams_of(const struct buffer *buffer)
{
	return &((struct data_path *)buffer->pool->owner)->streams;
}

/* The stream of the message that a buffer serves, or NULL if it has closed meanwhile. */
static struct stream *
stream_of(const struct buffer *buffer)
{
	return stream_find(streams_of(buffer), buffer->match_bits >> 32, buffer->task.tx->nid);
}

static bool
is_small_put(const struct o2_rx *rx)
{
	return rx->op == O2_PUT && (rx->data != NULL || rx->length == 0);
}

static void
give_back(struct buffer *buffer)
{
	if (buffer->set != NULL)
		working_set_put(buffer->set, buffer->task.tx->buf);
	o2_buf_put(buffer->buf);
}

static void
on_echoed(struct task *task)
{
	struct buffer *buffer = container_of(task, struct buffer, task);

	streams_of(buffer)->closed.tally.n[task->tx->status == 0 ? COMPLETED : FAILED]++;
	give_back(buffer);
}

static void
echo(struct buffer *buffer, const struct stream *stream)
{
	struct data_path *path = buffer->pool->owner;
	struct o2_tx *tx = buffer->task.tx;

	tx->portal = PORTAL_DATA;
	tx->match_bits = data_bits(stream->echo_to, (uint32_t)buffer->match_bits);
	payload_fill(tx->buf, tx->length, tx->match_bits, stream->verify);
	buffer->task.done = on_echoed;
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
		streams_of(buffer)->closed.tally.n[FAILED]++;
	} else if (stream != NULL) {
		stream_deliver(stream, buffer->match_bits, tx->buf, tx->actual);
		if (stream->echo_to != 0) {
			echo(buffer, stream);
			return;
		}
	}
	give_back(buffer);
}

/* A GET counts as delivered only once its data has gone. Its stream may have closed by then. */
static void
on_replied(struct task *task)
{
	struct buffer *buffer = container_of(task, struct buffer, task);
	struct tally *tally = &streams_of(buffer)->closed.tally;

	tally->n[task->tx->status == 0 ? COMPLETED : FAILED]++;
	if (task->tx->status == 0) {
		tally->n[DELIVERED]++;
		tally->n[BYTES] += task->tx->actual;
	}
	give_back(buffer);
}

static void
serve(struct buffer *buffer, const struct o2_rx *rx)
{
	struct o2_queue *queue = buffer->task.queue;
	struct o2_tx *tx = buffer->task.tx;

	buffer->match_bits = rx->match_bits;
	tx->nid = rx->nid;
	tx->via = rx->via;
	tx->length = rx->length;

	struct stream *stream = stream_of(buffer);
	void *own = stream != NULL && stream->set != NULL
	                    ? working_set_take(stream->set, rx->length)
	                    : NULL;

	buffer->set = own != NULL ? stream->set : NULL;
	if (own != NULL) {
		tx->buf = own;
		tx->mem = stream->set->mem;
	}
	if (stream == NULL) {
		o2_rx_drop(queue, rx, 1);
		give_back(buffer);
	} else if (rx->op == O2_GET) {
		payload_fill(tx->buf, rx->length, rx->match_bits, stream->verify);
		buffer->task.done = on_replied;
		o2_rx_accept(queue, rx, tx);
		streams_of(buffer)->closed.tally.n[SENT]++;
	} else if (is_small_put(rx)) {
		stream_deliver(stream, rx->match_bits, rx->data, rx->length);
		echo(buffer, stream);
		o2_rx_release(queue, rx, 1);
	} else {
		buffer->task.done = on_sink_filled;
		o2_rx_accept(queue, rx, tx);
	}
}

static void
receive_one(struct data_path *path, struct o2_queue *queue, const struct o2_rx *rx)
{
	struct stream *stream = stream_find(&path->streams, rx->match_bits >> 32, rx->nid);

	if (stream == NULL || rx->length > O2_MTU ||
	    !stream_note(stream, (uint32_t)rx->match_bits, is_small_put(rx))) {
		o2_rx_drop(queue, rx, 1);
		return;
	}

	struct pool *pool = &path->pools[data_pool_index(rx->length)];

	if (is_small_put(rx) && stream->echo_to == 0) {
		stream_deliver(stream, rx->match_bits, rx->data, rx->length);
		o2_rx_release(queue, rx, 1);
	} else if (pool->bufs != NULL) {
		pool_serve(pool, queue, rx);
	} else {
		o2_rx_drop(queue, rx, 1);
	}
}

/* Whether a message continues a run: it has these match bits, and the source and size of the first.
 */
static __rte_always_inline bool
continues(const struct o2_rx *rx, uint64_t match_bits, o2_nid_t nid, uint32_t length)
{
	return rx->match_bits == match_bits && rx->nid == nid && rx->length == length &&
	       rx->portal == PORTAL_DATA;
}

/* Count a run of messages that were the stream's next ones. */
static void
advance(struct stream *stream, unsigned int count, uint32_t length)
{
	stream->sequence.next += count;
	stream->after_small = stream->sequence.next;
	stream->tally.n[DELIVERED] += count;
	stream->tally.n[BYTES] += (uint64_t)count * length;
}

/* Check and release a run of small PUTs. Returns its length. */
static unsigned int
take_puts(struct stream *stream, struct o2_queue *queue, const struct o2_rx *rxs,
          unsigned int count)
{
	const uint64_t first = rxs->match_bits;
	const uint32_t length = rxs->length;
	const o2_nid_t nid = rxs->nid;
	const bool whole = stream->verify;
	uint64_t bits = first;

	for (const struct o2_rx *rx = rxs;
	     rx < rxs + count && continues(rx, bits, nid, length) && rx->data != NULL; rx++, bits++)
		if (unlikely(!payload_check(rx->data, length, bits, whole)))
			stream->tally.n[CORRUPT]++;
	count = bits - first;
	advance(stream, count, length);
	/* The owner goes first, so that the message which follows an echo waits for no release. */
	if (stream->owner != NULL)
		stream->echoed(stream->owner, (uint32_t)first, count);
	o2_rx_release(queue, rxs, count);
	return count;
}

/*
 * Echo a run of small PUTs in the send buffer, with one doorbell. Returns how many went. An echo
 * has a payload of its own, so it can leave before its message is checked.
 */
static unsigned int
echo_in_place(struct data_path *path, const struct stream *stream, struct o2_queue *queue,
              const struct o2_rx *rxs, unsigned int count)
{
	const uint32_t length = rxs->length;
	struct o2_put put = {
		.nid = rxs->nid, .via = rxs->via, .length = length, .portal = PORTAL_DATA};
	unsigned int sent = 0;

	/* These echoes must not overtake those that wait for a buffer or for their burst. */
	if (!STAILQ_EMPTY(&path->worker->unsent))
		return 0;
	for (unsigned int i = 0; i <= data_pool_index(O2_INLINE_LONG); i++)
		if (!LIST_EMPTY(&path->pools[i].waiting))
			return 0;
	for (; sent < count && continues(&rxs[sent], rxs->match_bits + sent, put.nid, length) &&
	       rxs[sent].data != NULL;
	     sent++) {
		put.match_bits = data_bits(stream->echo_to, (uint32_t)rxs[sent].match_bits);

		void *room = o2_put_reserve(queue, &put);

		if (room == NULL)
			break;
		payload_fill(room, length, put.match_bits, stream->verify);
	}
	if (sent > 0)
		o2_tx_submit(queue);
	path->streams.closed.tally.n[SENT] += sent;
	path->streams.closed.tally.n[COMPLETED] += sent;
	return sent;
}

/* Answer a run of small GETs. Returns its length. */
static unsigned int
answer_gets(struct data_path *path, struct stream *stream, struct o2_queue *queue,
            const struct o2_rx *rxs, unsigned int count)
{
	const uint32_t length = rxs->length, stride = RTE_ALIGN_CEIL(length | 1, sizeof(uint64_t));
	const o2_nid_t nid = rxs->nid;
	const bool whole = stream->verify;
	struct iovec replies[O2_LNET_BURST];
	uint64_t bits = rxs->match_bits;
	uint8_t *data = path->replies;
	unsigned int run = 0;

	count = RTE_MIN(count, REPLY_BYTES / stride);
	for (; run < count && continues(&rxs[run], bits, nid, length) && rxs[run].op == O2_GET;
	     run++, bits++, data += stride) {
		payload_fill(data, length, bits, whole);
		replies[run] = (struct iovec){data, length};
	}

	unsigned int answered = o2_rx_reply_burst(queue, rxs, replies, run);

	advance(stream, answered, length);
	path->streams.closed.tally.n[SENT] += answered;
	path->streams.closed.tally.n[COMPLETED] += answered;
	for (; answered < run; answered++)
		receive_one(path, queue, &rxs[answered]);
	return run;
}

static unsigned int
receive(void *context, struct o2_queue *queue, const struct o2_rx *rxs, unsigned int count)
{
	struct data_path *path = context;
	struct stream *stream = stream_find(&path->streams, rxs->match_bits >> 32, rxs->nid);

	if (stream != NULL && stream->sequence.gaps == 0 &&
	    stream->sequence.next == (uint32_t)rxs->match_bits) {
		if (rxs->op == O2_GET && rxs->length <= O2_INLINE_LONG && stream->set == NULL)
			return answer_gets(path, stream, queue, rxs, count);
		if (rxs->data != NULL && stream->echo_to != 0)
			count = echo_in_place(path, stream, queue, rxs, count);
		if (rxs->data != NULL && count > 0)
			return take_puts(stream, queue, rxs, count);
	}
	receive_one(path, queue, rxs);
	return 1;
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
	/* Each NID of the sender has its own home queue, and a stream belongs to one queue. */
	if ((flags & (OPEN_RAILS | OPEN_CALLS)) == OPEN_RAILS &&
	    path->worker->node->info->queues > 1) {
		explain(error, -ENOTSUP,
		        "PUTs and GETs over several rails need a receiver with queues=1; calls do "
		        "not");
		return NULL;
	}
	for (unsigned int i = 0; i < DATA_POOLS; i++)
		if ((flags >> OPEN_POOLS_SHIFT & 1U << i) != 0 && path->pools[i].bufs == NULL &&
		    pool_fill(&path->pools[i], path->worker->node->port, 4096U << 2 * i,
		              pool_buffers[i], error) < 0)
			return NULL;
	return stream_open(&path->streams, nid, flags, error);
}
