/* SPDX-License-Identifier: BSD-3-Clause */
/* The table of a worker's open streams. */
#include "stream.h"

#include <errno.h>
#include <stdlib.h>

#include "common/process.h"
#include "common/ticks.h"
#include "model/payload.h"
#include "model/protocol.h"

#define MAX_STREAMS 16384

static void
add_stream(struct served *sum, const struct stream *stream)
{
	tally_add(&sum->tally, &stream->tally);
	/* A leader greets each member with a stream of no messages. */
	if (stream->tally.n[DELIVERED] != 0 || stream->sequence.next != 0)
		served_note(sum, 1U << stream->op, stream->size, stream->size);
}

void
stream_close(struct streams *streams, struct stream *stream)
{
	if (stream->owner == NULL) {
		add_stream(&streams->closed, stream);
		streams->closed.last = ticks_now();
	}
	if (stream->set != NULL)
		working_set_close(stream->set);
	streams->at[(uint16_t)stream->handle] = NULL;
	free(stream);
}

/* A sender that dies leaves its stream open. Close the streams whose sender has no connection. */
static void
close_orphans(struct streams *streams)
{
	for (uint32_t i = 0; i < streams->room; i++) {
		struct stream *stream = streams->at[i];
		struct o2_peer_info info;

		if (stream->owner == NULL && !stream->any_source &&
		    (!node_peer_info(streams->node, stream->nid, &info) || info.conns == 0))
			stream_close(streams, stream);
	}
}

static uint32_t
first_free(const struct streams *streams)
{
	uint32_t index = 0;

	while (index < streams->room && streams->at[index] != NULL)
		index++;
	return index;
}

static int
find_place(struct streams *streams)
{
	if (first_free(streams) == streams->room)
		close_orphans(streams);

	uint32_t index = first_free(streams);

	if (index == MAX_STREAMS)
		return -ENOBUFS;
	if (index == streams->room) {
		uint32_t room = RTE_MAX(2 * streams->room, 16U);
		struct stream **at = allocate(room, sizeof(*at));

		for (uint32_t i = 0; i < streams->room; i++)
			at[i] = streams->at[i];
		free(streams->at);
		streams->at = at;
		streams->room = room;
	}
	return (int)index;
}

struct stream *
stream_open(struct streams *streams, o2_nid_t nid, uint16_t flags, struct o2_error *error)
{
	int index = find_place(streams);

	if (index < 0) {
		explain(error, index, "it has %d streams open already", MAX_STREAMS);
		return NULL;
	}

	struct stream *stream = allocate(1, sizeof(*stream));

	streams->generation = streams->generation % UINT16_MAX + 1;
	stream->handle = (uint32_t)streams->generation << 16 | index;
	stream->nid = nid;
	stream->flags = flags;
	stream->any_source = (flags & OPEN_RAILS) != 0;
	stream->verify = (flags & OPEN_VERIFY) != 0;
	stream->ordered = (flags & OPEN_ORDERED) != 0 && streams->node->ordered;
	streams->at[index] = stream;
	return stream;
}

bool
stream_note(struct stream *stream, uint32_t number, bool small)
{
	if (!sequence_note(&stream->sequence, number)) {
		stream->tally.n[REPEATED]++;
		return false;
	}
	if (!stream->ordered || !small)
		return true;
	if (number - stream->after_small > INT32_MAX)
		stream->tally.n[REORDERED]++;
	else
		stream->after_small = number + 1;
	return true;
}

void
stream_deliver(struct stream *stream, uint64_t match_bits, const void *data, uint32_t length)
{
	stream->tally.n[DELIVERED]++;
	stream->tally.n[BYTES] += length;
	stream->tally.n[CORRUPT] += !payload_check(data, length, match_bits, stream->verify);
	if (stream->owner != NULL)
		stream->echoed(stream->owner, (uint32_t)match_bits, 1);
}

void
served_note(struct served *served, uint32_t ops, uint32_t least, uint32_t most)
{
	if (ops == 0)
		return;
	served->least_size = served->ops == 0 ? least : RTE_MIN(served->least_size, least);
	served->most_size = RTE_MAX(served->most_size, most);
	served->ops |= ops;
}

void
streams_sum(const struct streams *streams, struct served *sum)
{
	const struct served *closed = &streams->closed;
	uint64_t last = closed->last;

	tally_add(&sum->tally, &closed->tally);
	for (uint32_t i = 0; i < streams->room; i++) {
		if (streams->at[i] != NULL && streams->at[i]->owner == NULL) {
			add_stream(sum, streams->at[i]);
			last = ticks_now();
		}
	}
	if (closed->first == 0)
		return;
	sum->first = sum->first == 0 ? closed->first : RTE_MIN(sum->first, closed->first);
	sum->queue_depth = least_depth(sum->queue_depth, closed->queue_depth);
	sum->last = RTE_MAX(sum->last, last);
	served_note(sum, closed->ops, closed->least_size, closed->most_size);
}

void
streams_fini(struct streams *streams)
{
	for (uint32_t i = 0; i < streams->room; i++)
		free(streams->at[i]);
	free(streams->at);
	for (struct working_set *set = LIST_FIRST(&streams->sets), *next; set != NULL; set = next) {
		next = LIST_NEXT(set, entry);
		free(set);
	}
}
