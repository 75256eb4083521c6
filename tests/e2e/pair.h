/* SPDX-License-Identifier: BSD-3-Clause */
/* Two ports in one process, on the drivers that the command line names, through the public API. */
#ifndef O2_E2E_PAIR_H
#define O2_E2E_PAIR_H

#include <stdint.h>

#include "common/checks.h"
#include "common/real_time.h"
#include "o2pmd.h"

struct side {
	const char *driver;
	const char *nid_text;
	o2_nid_t nid;
	struct o2_port *port;
	struct o2_queue *queue; /* the first */
};

struct pair {
	struct side a, b;
	bool fast; /* both are on shm, where long runs are cheap */
	/* Called at each step for every queue of both sides, if set. */
	void (*serve)(struct side *side, struct o2_queue *queue);
};

extern struct pair pair;

/* options is "name=value name=value". */
void side_open(struct side *side, const char *options);
void side_close(struct side *side);
void pair_open(const char *options);
int pair_teardown(void **state);

/* Drive both ports once, and sleep briefly if both are idle. Fails the test after the deadline. */
void pair_step(uint64_t deadline_ms);

#define PATIENCE_MS 120000
#define RUN_UNTIL(condition)                                               \
	for (uint64_t deadline_ms = now_ms() + PATIENCE_MS; !(condition);) \
	pair_step(deadline_ms)

/* A descriptor from one side to the other, on portal 7. */
struct o2_tx *tx_to(struct side *from, const struct side *to, enum o2_op op, void *buf,
                    uint32_t length);
void submit(struct side *side, struct o2_tx *tx);
struct o2_rx wait_rx(struct side *side);
/* Wait for this descriptor, which must be the next to complete. Returns its status. */
int wait_tx(struct side *side, struct o2_tx *tx);
uint64_t counter(const struct side *side, const char *name);

void pattern_fill(uint8_t *bytes, size_t length, uint64_t seed, size_t from);
bool pattern_holds(const uint8_t *bytes, size_t length, uint64_t seed, size_t from);

#define PAIR_TEST(name) cmocka_unit_test_teardown(name, pair_teardown)

int test_transfers(void);
int test_receiving(void);
int test_bursts(void);
int test_failures(void);
int test_misuse(void);
int test_threads(void);

#endif /* O2_E2E_PAIR_H */
