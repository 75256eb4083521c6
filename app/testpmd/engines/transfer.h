/* SPDX-License-Identifier: BSD-3-Clause */
/* The data path of --op put, put-ack and get. transfer_control.c opens and closes its stream. */
#ifndef TESTPMD_TRANSFER_H
#define TESTPMD_TRANSFER_H

#include "flow.h"
#include "query.h"

struct transfer {
	struct flow flow;
	struct sender sender;
	/* The port queue that every message takes, or NULL if the node chooses a path for each. */
	struct o2_queue *queue;
	bool in_place;      /* Small PUTs are built in that queue's send buffers. */
	struct o2_put put;  /* What all the messages have in common. */
	uint16_t flags;     /* Of every descriptor, unless it is the probe. */
	struct o2_tx **txs; /* A stack of the descriptors that are not in flight. */
	uint32_t idle;      /* The height of that stack. */
	uint32_t total;
	uint64_t burst;
	size_t lap_bytes; /* With a working set, a descriptor's buffer moves on by this for each
	                     use. */
	size_t set_bytes; /* The length of the flow's buffers. */
	uint32_t handle;  /* Of our stream at the peer. */
	struct stream *echoes; /* Our stream for what the peer sends back, or NULL. */
	uint64_t echoed;

	/* With --interleave, the first flow on a worker sends for all the others there. */
	struct transfer *first, *next;

	/* Without an offered rate, one message at a time is timed: the probe. */
	bool probing;
	uint32_t probe; /* Its number. */
	uint64_t probe_sent;
	uint64_t next_probe; /* The earliest time for the next one. */
	uint64_t probe_gap;

	void (*drain)(struct transfer *transfer); /* Called once all is sent and back. */
	bool draining;
	uint32_t
		quiet_reports; /* Reports in a row that showed messages missing, and no progress. */
	uint64_t progress;     /* The sum of the counts at the latest report. */
	uint64_t report_at;    /* When to ask the peer for its counts again. */
	uint64_t connects;     /* How many connections the peer had had when the flow started. */
	struct query query;
};

/* The flow's step is one of these. */
unsigned int transfer_stream(struct activity *activity);      /* As fast as the window allows. */
unsigned int transfer_interleaved(struct activity *activity); /* The same, with peers in turn. */
unsigned int transfer_paced(struct activity *activity);       /* At an offered rate. */
unsigned int transfer_pingpong(struct activity *activity);    /* One message at a time. */

/* The done function of the transfer's struct sender. */
unsigned int transfer_done(struct sender *sender, struct o2_tx *const *txs, unsigned int count);

/* The echoes of these messages have arrived. The owner is the transfer. */
void transfer_echoed(void *owner, uint32_t first, uint32_t count);

#endif /* TESTPMD_TRANSFER_H */
