/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A flow is the traffic from this node to one peer in one round. An engine produces that traffic
 * for one kind of --op. A flow belongs to the worker that receives its peer's messages.
 */
#ifndef TESTPMD_FLOW_H
#define TESTPMD_FLOW_H

#include "common/ticks.h"
#include "model/histogram.h"
#include "model/spec.h"
#include "model/tally.h"
#include "runtime/worker.h"

/* Members report these numbers to their leader, so they keep their values. */
enum flow_state {
	FLOW_PREPARING, /* The flow pings its peer, and then the engine opens what it needs. */
	FLOW_READY,     /* The flow waits for flow_go(). */
	FLOW_RUNNING,
	FLOW_DONE, /* Nothing of the flow is in flight any more. */
};

/* An engine's own state starts with this struct. Times are in ticks. */
struct flow {
	struct activity activity; /* The engine sets its step. */
	struct worker *worker;
	const struct spec *spec;
	const struct engine *engine;
	o2_nid_t nid;
	struct o2_queue
		*rail; /* The queue of the port that has the spec's source, or NULL for none. */
	enum flow_state state;
	uint32_t window; /* The most messages in flight. */
	uint64_t limit;  /* Messages to send. A stop or a failure lowers it to those sent. */
	double interval; /* Between messages at the offered rate, or 0. */
	double phase;    /* How long after the start the first of those is due. Flows take turns. */
	uint64_t stop_at; /* The end of --duration. */
	uint64_t wake_at; /* The engine sets this if it needs a turn at an exact time. */
	struct tally tally;
	size_t working_set; /* This flow's share of the spec's. */
	struct o2_mem *mem;
	void *buffers; /* As many bytes as the engine asked for, in mem. */
	uint64_t started, ended;
	uint64_t retry_at;   /* When to ping a peer that has not appeared. */
	uint64_t give_up_at; /* When to stop waiting for it. */
	uint64_t abort_at; /* When to cut the connection of a stopped flow that has not finished. */
	bool reached;      /* The peer has answered a ping. */
	bool stopped;      /* flow_stop() has been called. */
	bool aborted;      /* The peer is given up, so the engine asks it nothing more. */
	uint32_t queue_depth;
	double ns_per_tick;
	char error[O2_ERROR_TEXT_SIZE]; /* The first thing that went wrong, or empty. */
	struct histogram latency;
};

struct engine {
	size_t size;          /* Of the engine's state. */
	bool needs_testpmd;   /* The peer must be an o2-testpmd, and not a kernel. */
	double drain_seconds; /* How long a stopped flow may take before its connection is cut. */
	/* The default window, for a node with that many peers. */
	uint32_t (*window)(const struct node *node, const struct spec *spec, uint32_t peers);
	/* Optional: the registered bytes that the flow needs. */
	size_t (*memory)(const struct flow *flow);
	/* Optional: called once the peer answers. It leads to FLOW_READY or to flow_finish(). */
	void (*open)(struct flow *flow);
	/* Start sending. The engine calls flow_finish() when the last message is back. */
	void (*start)(struct flow *flow);
	/* Optional: called every few milliseconds while the flow runs, and at wake_at. */
	void (*tick)(struct flow *flow, uint64_t now);
};

/* A flow's owner calls these through worker_run(), in this order. The argument is the flow. */
void flow_attach(void *arg); /* Join the worker, and start to reach the peer. */
void flow_go(void *arg);     /* Start sending, if the flow is ready. */
void flow_stop(void *arg);   /* Optional: send no more, and finish soon. */
void flow_detach(void *arg); /* Leave the worker, once the flow is done. */

/* The rest is for engines. */

/* Send no more, and keep this text as the reason, unless an earlier one is kept already. */
void flow_fail(struct flow *flow, const char *format, ...) __rte_format_printf(2, 3);

/* As flow_fail(), for a descriptor's status. It adds what the port knows about the peer. */
void flow_fail_status(struct flow *flow, const char *what, int status);

void flow_finish(struct flow *flow);

/* Record the time of a round trip. Half of it is recorded if spec_halves_latency(). */
void flow_record(struct flow *flow, uint64_t nanoseconds);
void flow_record_ticks(struct flow *flow, uint64_t from, uint64_t to);

/* Ping the peer, from the spec's source if it has one. Returns as o2_lnet_ping(). */
int flow_ping(struct flow *flow, uint32_t timeout_ms, o2_ping_fn *done);

/* The default window and burst of the engines that move payloads as fast as they can. */
uint32_t flow_payload_window(const struct node *node, const struct spec *spec, uint32_t peers);
uint32_t flow_burst(const struct spec *spec);

/* The default window of the engines whose peer may be a production server. */
uint32_t flow_small_window(const struct node *node, const struct spec *spec, uint32_t peers);

/* When the message with this index should go, at the offered rate. */
static inline uint64_t
flow_due(const struct flow *flow, uint64_t index)
{
	return flow->started + (uint64_t)(flow->phase + (double)index * flow->interval);
}

/* How many more messages the limit and the offered rate allow now. This also sets wake_at. */
uint64_t flow_allowance(struct flow *flow, uint64_t now);

#endif /* TESTPMD_FLOW_H */
