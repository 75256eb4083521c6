/* SPDX-License-Identifier: BSD-3-Clause */
/* The engine of --op put and get. engine_transfer.c opens and closes; transfer.c is its hot path.
 */
#ifndef TESTPMD_TRANSFER_H
#define TESTPMD_TRANSFER_H

#include "flow.h"
#include "request.h"

struct transfer {
	struct flow flow;
	unsigned int (*submit)(struct o2_queue *, struct o2_tx *const *, unsigned int);
	struct o2_tx **txs; /* A stack of the descriptors that are not in flight. */
	uint32_t idle;      /* Its height. */
	uint32_t total;
	uint64_t burst;
	uint32_t handle;       /* Of our stream at the peer. */
	struct stream *echoes; /* Our stream for what the peer sends back, or NULL. */
	uint64_t echoed;

	/* Without an offered rate, one message at a time is timed: the probe. */
	bool probing;
	uint32_t probe;
	uint64_t probe_sent;
	uint64_t next_probe;
	uint64_t probe_gap;

	bool draining;
	uint32_t quiet_reports; /* In a row, that showed messages owed and no progress. */
	uint64_t progress;
	uint64_t report_at;
	struct request request;
};

/* Flow steps. */
unsigned int transfer_stream(struct flow *flow);
unsigned int transfer_paced(struct flow *flow);
unsigned int transfer_pingpong(struct flow *flow);

/* Take the leading completions that are this flow's, at least one. Returns how many. */
unsigned int transfer_done(struct transfer *transfer, struct o2_tx *const *txs, unsigned int count);

/* The echoes of these messages have arrived. */
void transfer_echoed(struct transfer *transfer, uint32_t first, uint32_t count);

/* All is sent and back: get the receiver's counts. */
void transfer_drain(struct transfer *transfer);

#endif /* TESTPMD_TRANSFER_H */
