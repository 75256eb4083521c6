/* SPDX-License-Identifier: BSD-3-Clause */
/* A spec: the traffic that one node sends in one round. The leader sends it to each member. */
#ifndef TESTPMD_SPEC_H
#define TESTPMD_SPEC_H

#include <stdbool.h>
#include <stdint.h>

#include <jansson.h>

#define UNLIMITED ((uint64_t)INT64_MAX)
#define MAX_MIX 16
#define MAX_WEIGHT 1000000
#define MAX_WINDOW 32768
#define MAX_BURST 1024
#define MAX_BULK (1U << 30) /* The largest size, which only the bulk of a call may have. */
#define MAX_WORKING_SET (64ULL << 30)
#define MAX_SECONDS 1e8
#define MAX_RATE 1e12
#define MIN_RATE 1e-3

#define OP_NAMES                                                                                \
	"put|get|ping|lst-ping|lst-read|lst-write|churn|dial-race|put-ack|call|call-read|call-" \
	"write"

/* Specs carry these numbers, so new operations go at the end. */
enum op {
	OP_PUT,
	OP_GET,
	OP_PING,
	OP_LST_PING,
	OP_LST_READ,
	OP_LST_WRITE,
	OP_CHURN,
	OP_DIAL_RACE,
	OP_PUT_ACK,
	OP_CALL,
	OP_CALL_READ,
	OP_CALL_WRITE,
	OPS,
};

/* Payload sizes, each drawn as often as its weight says. A plain size is a mix of one. */
struct mix {
	uint32_t count;
	uint32_t sizes[MAX_MIX];
	uint32_t weights[MAX_MIX];
};

struct spec {
	uint32_t op; /* enum op */
	struct mix mix;
	uint64_t count;  /* Shared among the node's peers. May be UNLIMITED. */
	double duration; /* Seconds. 0: no limit. */
	double rate;     /* Messages a second, shared among the peers. 0: no limit. */
	double wait;     /* Seconds for a peer to appear. */
	uint64_t window; /* Messages in flight to each peer. 0: the engine's choice. */
	uint64_t burst;  /* Messages submitted together. 0: the engine's choice. */
	bool latency;    /* One message is in flight, and each is timed. */
	bool echo;       /* The peer sends each message back. */
	bool verify;     /* Every byte of a large payload is written and checked. */
	bool ring;       /* Descriptors go through o2_tx_enqueue(). */
	/* Release 0.1 lacks the rest. Zero means what that release does. */
	bool in_place;   /* Small PUTs are built in the send buffer when they can go at once. */
	bool portals;    /* The PUTs land in portal entries at the peer. */
	bool interleave; /* Successive messages go to successive peers. */
	uint64_t working_set; /* Bytes that each end's buffers rotate through, or 0. */
	uint64_t source;      /* The only local NID to send from, or 0 to let the node choose. */
};

static inline bool
op_is_put(uint32_t op)
{
	return op == OP_PUT || op == OP_PUT_ACK;
}

static inline bool
op_is_transfer(uint32_t op)
{
	return op_is_put(op) || op == OP_GET;
}

static inline bool
op_is_bulk_call(uint32_t op)
{
	return op == OP_CALL_READ || op == OP_CALL_WRITE;
}

static inline bool
op_is_call(uint32_t op)
{
	return op == OP_CALL || op_is_bulk_call(op);
}

static inline bool
op_is_bulk_selftest(uint32_t op)
{
	return op == OP_LST_READ || op == OP_LST_WRITE;
}

/* Whether the latency is half of what is timed. Half of a call or a bulk RPC would mean nothing. */
static inline bool
spec_halves_latency(const struct spec *spec)
{
	return spec->latency && !op_is_call(spec->op) && !op_is_bulk_selftest(spec->op);
}

static inline struct mix
mix_of(uint32_t size)
{
	return (struct mix){.count = 1, .sizes = {size}, .weights = {1}};
}

uint32_t mix_largest(const struct mix *mix);
uint32_t mix_mean(const struct mix *mix);

/* The size of the message with that number. The same number always gives the same size. */
uint32_t mix_draw(const struct mix *mix, uint32_t number);

json_t *spec_to_json(const struct spec *spec);

/* Read a spec that a peer sent. Returns false if anything is missing or out of range. */
bool spec_from_json(struct spec *spec, json_t *object);

#endif /* TESTPMD_SPEC_H */
