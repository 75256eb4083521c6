/* SPDX-License-Identifier: BSD-3-Clause */
/* The server's side of --op call, call-read and call-write. model/protocol.h has the format. */
#include "calls.h"

#include <errno.h>

#include "model/payload.h"
#include "model/protocol.h"

static uint64_t
bits_of(const struct stream *stream, const struct o2_rpc_request *request)
{
	uint64_t bits = data_bits(stream->handle, 0);

	if (request->length >= sizeof(bits))
		memcpy(&bits, request->data, sizeof(bits));
	return bits;
}

static struct stream *
stream_of(const struct streams *streams, const struct o2_rpc_request *request)
{
	struct stream *stream = request->op < streams->room ? streams->at[request->op] : NULL;

	if (stream == NULL || (stream->flags & OPEN_CALLS) == 0)
		return NULL;
	return stream_find(streams, bits_of(stream, request) >> 32, request->nid);
}

/* What a call remembers while its bulk moves. It lies in the request's spare waiter. */
struct moving {
	struct working_set *set;
	void *buffer;
};

static void
on_moved(struct o2_rpc_queue *rq, struct o2_rpc_request *request, int status, void *arg)
{
	struct calls *calls = arg;
	struct stream *stream = stream_of(calls->streams, request);
	struct moving moving;

	memcpy(&moving, &request->waiter, sizeof(moving));
	if (status != 0) {
		calls->streams->closed.tally.n[FAILED]++;
	} else if (stream != NULL) {
		stream->tally.n[BYTES] += request->bulk_length;
		if ((request->flags & O2_CALL_SOURCE) != 0)
			stream->tally.n[CORRUPT] +=
				!payload_check(moving.buffer, request->bulk_length,
			                       bits_of(stream, request), stream->verify);
	}
	working_set_put(moving.set, moving.buffer);
	o2_rpc_reply(rq, request, status, NULL, 0);
}

/* Returns 0 if the transfer has started, and will lead to the reply. */
static int
move_bulk(struct calls *calls, const struct stream *stream, struct o2_rpc_queue *rq,
          struct o2_rpc_request *request)
{
	struct moving moving = {stream->set, NULL};
	int ret;

	RTE_BUILD_BUG_ON(sizeof(moving) > sizeof(request->waiter));
	if (moving.set != NULL)
		moving.buffer = working_set_take(moving.set, request->bulk_length);
	if (moving.buffer == NULL)
		return -ENOBUFS;
	memcpy(&request->waiter, &moving, sizeof(moving));

	const struct o2_bulk bulk = {
		.buf = moving.buffer, .length = request->bulk_length, .mem = moving.set->mem};

	if ((request->flags & O2_CALL_SOURCE) != 0) {
		ret = o2_rpc_bulk_read(rq, request, 0, &bulk, on_moved, calls);
	} else {
		payload_fill(bulk.buf, bulk.length, bits_of(stream, request), stream->verify);
		ret = o2_rpc_bulk_write(rq, request, 0, &bulk, on_moved, calls);
	}
	if (ret < 0)
		working_set_put(moving.set, moving.buffer);
	return ret;
}

void
calls_handle(struct calls *calls, struct o2_rpc_queue *rq, struct o2_rpc_request *request)
{
	struct stream *stream = stream_of(calls->streams, request);

	if (stream == NULL) {
		o2_rpc_reply(rq, request, -ESTALE, NULL, 0);
		return;
	}

	uint64_t bits = bits_of(stream, request);
	uint32_t length = request->length, head = length >= sizeof(bits) ? sizeof(bits) : 0;

	stream->tally.n[DELIVERED]++; /* Every run of the handler counts, even a repeat. */
	if (stream->sequence.gaps == 0 && stream->sequence.next == (uint32_t)bits)
		stream->sequence.next++;
	else if (head != 0)
		stream_note(stream, (uint32_t)bits, false);
	if ((stream->flags & OPEN_BULK) != 0) {
		int ret = move_bulk(calls, stream, rq, request);

		if (ret < 0)
			o2_rpc_reply(rq, request, ret, NULL, 0);
		return;
	}
	stream->tally.n[BYTES] += length;
	if (unlikely(!payload_check(RTE_PTR_ADD(request->data, head), length - head, bits,
	                            stream->verify)))
		stream->tally.n[CORRUPT]++;
	payload_fill(calls->reply, length, ~bits, stream->verify);
	o2_rpc_reply(rq, request, 0, calls->reply, length);
}
