/* SPDX-License-Identifier: BSD-3-Clause */
/* The table of a worker's open streams. */
#include "stream.h"

#include <errno.h>
#include <stdlib.h>

#include "common/process.h"
#include "common/ticks.h"
#include "model/protocol.h"

#define MAX_STREAMS 16384

void
stream_close(struct streams *streams, struct stream *stream)
{
	if (stream->owner == NULL) {
		tally_add(&streams->closed.tally, &stream->tally);
		streams->closed.last = ticks_now();
	}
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

		if (stream->owner == NULL &&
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
	stream->verify = (flags & OPEN_VERIFY) != 0;
	stream->ordered = (flags & OPEN_ORDERED) != 0 && streams->node->ordered;
	streams->at[index] = stream;
	return stream;
}

void
streams_sum(const struct streams *streams, struct served *sum)
{
	const struct served *closed = &streams->closed;
	uint64_t last = closed->last;

	tally_add(&sum->tally, &closed->tally);
	for (uint32_t i = 0; i < streams->room; i++) {
		if (streams->at[i] != NULL && streams->at[i]->owner == NULL) {
			tally_add(&sum->tally, &streams->at[i]->tally);
			last = ticks_now();
		}
	}
	if (closed->first == 0)
		return;
	sum->first = sum->first == 0 ? closed->first : RTE_MIN(sum->first, closed->first);
	sum->queue_depth = least_depth(sum->queue_depth, closed->queue_depth);
	if (last > sum->last) {
		sum->last = last;
		sum->size = closed->size;
		sum->get = closed->get;
	}
}

void
streams_fini(struct streams *streams)
{
	for (uint32_t i = 0; i < streams->room; i++)
		free(streams->at[i]);
	free(streams->at);
}
