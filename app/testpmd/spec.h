/* SPDX-License-Identifier: BSD-3-Clause */
/* The traffic that one node sends in one round. */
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
#define MAX_SECONDS 1e8
#define MAX_RATE 1e12
#define MIN_RATE 1e-3

#define OP_NAMES "put|get|ping|lst-ping|lst-read|lst-write|churn|dial-race"

enum op {
	OP_PUT,
	OP_GET,
	OP_PING,
	OP_LST_PING,
	OP_LST_READ,
	OP_LST_WRITE,
	OP_CHURN,
	OP_DIAL_RACE,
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
	double duration; /* 0: no limit. */
	double rate;     /* Messages a second, shared likewise. 0: as fast as they go. */
	double wait;     /* For a peer to appear. */
	uint64_t window; /* Messages in flight to each peer. 0: the engine's choice. */
	uint64_t burst;  /* Descriptors per call. 0: likewise. */
	bool latency;
	bool echo;
	bool verify;
	bool ring;
};

static inline struct mix
mix_of(uint32_t size)
{
	return (struct mix){.count = 1, .sizes = {size}, .weights = {1}};
}

uint32_t mix_largest(const struct mix *mix);
uint32_t mix_mean(const struct mix *mix);

/* The size of a message. Its number alone decides. */
uint32_t mix_draw(const struct mix *mix, uint32_t number);

json_t *spec_to_json(const struct spec *spec);

/* False if anything is missing or out of range. */
bool spec_from_json(struct spec *spec, json_t *object);

#endif /* TESTPMD_SPEC_H */
