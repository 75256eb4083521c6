/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A stream is the receiver's record of one sender's numbered messages. Its handle is the upper half
 * of each message's match bits, and the message's number is the lower half.
 */
#ifndef TESTPMD_STREAM_H
#define TESTPMD_STREAM_H

#include "model/tally.h"
#include "runtime/node.h"
#include "sequence.h"
#include "working_set.h"

struct stream {
	o2_nid_t nid;     /* The sender. */
	uint32_t handle;  /* A generation, then the stream's index in its table. Never 0. */
	uint32_t echo_to; /* The handle of the sender's stream for echoes, or 0 for no echoes. */
	/* Set if the stream carries the echoes of this node's own messages. It is told of each. */
	void (*echoed)(void *owner, uint32_t first, uint32_t count);
	void *owner;
	bool verify;          /* Every byte of a large payload is checked. */
	bool ordered;         /* Small messages must arrive in the order of their numbers. */
	uint32_t after_small; /* One more than the number of the latest small message. */
	bool any_source; /* The sender is Multi-Rail, so its messages come from several NIDs. */
	uint16_t flags;  /* Those of its QUERY_OPEN. */
	uint32_t op;     /* enum op */
	uint32_t size;   /* The mean size of its messages. */
	struct working_set *set; /* Its own buffers, or NULL. */
	struct tally tally;
	struct sequence sequence;
};

/* What a server has done for other nodes. */
struct served {
	struct tally tally;
	uint64_t first, last; /* When its first stream opened, and when its last one closed. */
	uint32_t ops;         /* A bit for each enum op that it has served. */
	uint32_t least_size, most_size; /* Of those operations. Valid once ops is not 0. */
	uint32_t queue_depth;           /* The smallest; 0 without a stream. */
};

/* The open streams of one worker. */
struct streams {
	const struct node *node;
	struct stream **at; /* By index. A free place is NULL. */
	uint32_t room;
	uint16_t generation;  /* Of the latest handle. */
	struct served closed; /* The sum of the streams that have closed. */
	LIST_HEAD(, working_set) sets;
};

/* Open a stream, with the flags of a QUERY_OPEN. Returns NULL with an error. */
struct stream *stream_open(struct streams *streams, o2_nid_t nid, uint16_t flags,
                           struct o2_error *error);

/* Add a stream's counts to the sum of the closed ones, and free it. */
void stream_close(struct streams *streams, struct stream *stream);

/* The sender's stream that has this handle, or NULL. */
static inline struct stream *
stream_find(const struct streams *streams, uint32_t handle, o2_nid_t nid)
{
	uint16_t index = (uint16_t)handle;
	struct stream *stream = index < streams->room ? streams->at[index] : NULL;

	return stream != NULL && stream->handle == handle &&
	                       (stream->nid == nid || stream->any_source)
	               ? stream
	               : NULL;
}

/* Note a message's number. Returns false, and counts the fault, if it is a repeat. */
bool stream_note(struct stream *stream, uint32_t number, bool small);

/* Count a message that has arrived whole, and check its payload. */
void stream_deliver(struct stream *stream, uint64_t match_bits, const void *data, uint32_t length);

/* Note that these operations were served, at sizes from least to most. */
void served_note(struct served *served, uint32_t ops, uint32_t least, uint32_t most);

/* Add what these streams have received, open or closed, to a sum. */
void streams_sum(const struct streams *streams, struct served *sum);

void streams_fini(struct streams *streams);

#endif /* TESTPMD_STREAM_H */
