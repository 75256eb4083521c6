/* SPDX-License-Identifier: BSD-3-Clause */
/* The traffic from this node to one peer, and the interface of the engines that produce it. */
#ifndef TESTPMD_FLOW_H
#define TESTPMD_FLOW_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/queue.h>

#include <rte_common.h>

#include <o2pmd.h>

#include "common/ticks.h"
#include "histogram.h"
#include "spec.h"
#include "tally.h"

struct node;

enum flow_state {
	FLOW_PREPARING, /* It reaches the peer with a ping; then the engine opens. */
	FLOW_READY,
	FLOW_RUNNING,
	FLOW_DONE, /* Nothing of it is in flight. */
};

/* An engine's own state starts with this. It belongs to the worker of the peer's home queue. */
struct flow {
	LIST_ENTRY(flow) link;
	/* If set, called in every round of the worker. Returns how much it did. */
	unsigned int (*step)(struct flow *flow);
	struct worker *worker;
	const struct spec *spec;
	const struct engine *engine;
	o2_nid_t nid;
	enum flow_state state;
	uint32_t window;
	uint64_t limit;  /* Messages to send. A stop lowers it to those sent. */
	double interval; /* Ticks between messages at the offered rate, or 0. */
	uint64_t stop_at;
	uint64_t wake_at; /* For engines that need a tick at an exact time. */
	struct tally tally;
	struct o2_mem *mem;
	void *buffers; /* As many bytes as the engine asked for, in mem. */
	uint64_t started, ended;
	uint64_t retry_at, give_up_at, abort_at;
	bool reached, stopped, aborted;
	uint32_t queue_depth;
	double ns_per_tick;
	char error[O2_ERROR_TEXT_SIZE]; /* The first thing that went wrong, or empty. */
	struct histogram latency;
};

struct engine {
	size_t size;          /* Of its state. */
	bool needs_testpmd;   /* The peer must be one of us. */
	double drain_seconds; /* From a stop until its connection is cut. */
	/* The default window, for a node with that many peers. */
	uint32_t (*window)(const struct node *node, const struct spec *spec, uint32_t peers);
	/* Optional: the registered bytes that the flow needs. */
	size_t (*memory)(const struct flow *flow);
	/* Optional: the peer is there. It leads to FLOW_READY or flow_finish(), now or later. */
	void (*open)(struct flow *flow);
	/* Start sending. Once the limit is reached and all is back, it calls flow_finish(). */
	void (*start)(struct flow *flow);
	/* Optional: called every few milliseconds while running, and at wake_at. */
	void (*tick)(struct flow *flow, uint64_t now);
};

extern const struct engine transfer_engine, ping_engine, selftest_engine, dial_engine;

const struct engine *engine_of(enum op op);

/* For the owner. Each takes a struct flow, to suit worker_call(). */
void flow_attach(void *arg);
void flow_go(void *arg);
void flow_stop(void *arg);
void flow_detach(void *arg);

/* As worker_tick(). */
uint64_t flow_tick(struct flow *flow, uint64_t now);

/* For engines. */

/* Note why, unless something went wrong before, and send no more. */
void flow_fail(struct flow *flow, const char *format, ...) __rte_format_printf(2, 3);

/* The same for a descriptor's status, with what the port knows about the peer. */
void flow_fail_status(struct flow *flow, const char *what, int status);

void flow_finish(struct flow *flow);

/* Record a round trip, halved for --latency. */
void flow_record(struct flow *flow, uint64_t nanoseconds);
void flow_record_ticks(struct flow *flow, uint64_t from, uint64_t to);

/* The window of the engines that make one small exchange at a time per place in it. */
uint32_t flow_rpc_window(const struct node *node, const struct spec *spec, uint32_t peers);

/* When a message should go, at the offered rate. */
static inline uint64_t
flow_due(const struct flow *flow, uint64_t index)
{
	return flow->started + (uint64_t)((double)index * flow->interval);
}

/* How many more may go now, as far as the limit and the offered rate say. Sets wake_at. */
uint64_t flow_allowance(struct flow *flow, uint64_t now);

#endif /* TESTPMD_FLOW_H */
