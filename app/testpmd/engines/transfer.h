/* SPDX-License-Identifier: BSD-3-Clause */
/* The data path of --op put and get. transfer_control.c opens and closes its stream. */
#ifndef TESTPMD_TRANSFER_H
#define TESTPMD_TRANSFER_H

#include "flow.h"
#include "query.h"

struct transfer {
	struct flow flow;
	struct sender sender;
	void (*drain)(struct transfer *transfer); /* Called once all is sent and back. */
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
	struct query query;
};

/* Flow steps. */
unsigned int transfer_stream(struct activity *activity);
unsigned int transfer_paced(struct activity *activity);
unsigned int transfer_pingpong(struct activity *activity);

/* Take the leading completions that are this flow's, at least one. Returns how many. */
unsigned int transfer_done(struct sender *sender, struct o2_tx *const *txs, unsigned int count);

/* The echoes of these messages have arrived. */
void transfer_echoed(void *owner, uint32_t first, uint32_t count);

#endif /* TESTPMD_TRANSFER_H */
