/* SPDX-License-Identifier: BSD-3-Clause */
/* What the soak's supervisor and nodes share. The ledger outlives the nodes that write to it. */
#ifndef O2_SOAK_H
#define O2_SOAK_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "common/real_time.h"

#define NODES 4U
#define SURVIVOR 0U /* is stopped but never killed, so that a leak can build up in it */
#define FIRST_ADDRESS 0xc0000201U

/* Messages of one sender that the ledger remembers: far more than can be in flight. */
#define LEDGER_SPAN (1U << 20)

/* An entry is the message's number / LEDGER_SPAN, above these. */
#define ENTRY_SEEN 1U
#define ENTRY_ACKED 2U
#define ENTRY_SINK_FAILED 4U
#define ENTRY_LAP_SHIFT 3

struct settings {
	const char *driver;
	uint64_t seed;
	uint32_t seconds;
	uint32_t rate;      /* messages a second from each node */
	uint32_t timeout_s; /* the deadline of each */
	uint32_t fault_ms;  /* the mean time between faults */
};

enum order {
	ORDER_SEND,
	ORDER_PAUSE, /* send nothing new */
	ORDER_EXIT,
};

enum tally {
	TALLY_SMALL_PUTS,
	TALLY_BULK_PUTS,
	TALLY_GETS,
	TALLY_FAILED,
	TALLY_BYTES,
	TALLIES,
};

struct account {
	_Atomic uint64_t next_number;
	_Atomic uint64_t tallies[TALLIES];
	_Atomic uint64_t reached[NODES]; /* answered messages to each */
	_Atomic uint64_t eal_bytes;      /* allocated from DPDK's heap, when it was last drained */
	_Atomic bool drained;            /* it is paused, and every descriptor has completed */
	_Atomic bool alone;              /* and it has no connection or dial */
	_Atomic uint32_t entries[LEDGER_SPAN];
};

struct ledger {
	_Atomic enum order order;
	struct account of[NODES];
};

/* Report a broken guarantee, and end this process. */
_Noreturn void soak_fail(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* One life of a node. It returns once it has been ordered to exit. */
void node_run(struct ledger *ledger, const struct settings *settings, unsigned int self,
              uint64_t seed);

/* A number below limit, from a private generator (SplitMix64). */
static inline uint64_t
draw(uint64_t *state, uint64_t limit)
{
	uint64_t bits = *state += 0x9e3779b97f4a7c15U;

	bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9U;
	bits = (bits ^ bits >> 27) * 0x94d049bb133111ebU;
	return (bits ^ bits >> 31) % limit;
}

#endif /* O2_SOAK_H */
