/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Scenarios: one fault at a time, set up by hand. Each runs in a world of its own, so all the
 * guarantees are checked throughout. Afterwards every port that still runs must exchange traffic
 * with a newcomer, and hold nothing but its connections.
 */
#ifndef O2_SIM_SCENARIO_H
#define O2_SIM_SCENARIO_H

#include <errno.h>
#include <string.h>

#include "common/checks.h"
#include "kernel.h"

/* In the order of rank, by every rule. */
#define LOW NID(10, 0, 0, 1)
#define MIDDLE NID(10, 0, 0, 2)
#define HIGH NID(10, 0, 0, 3)

#define SCRIPT(...) ((struct kernel_script){__VA_ARGS__})
#define ONE_WAY ((struct order){O2_PUT, .length = 8})
#define SMALL_PUT ((struct order){O2_PUT, 8, .ack = true})
#define BULK_PUT ((struct order){O2_PUT, 20000, .layout = {MEMORY_EXPOSED}})
#define BULK_GET ((struct order){O2_GET, 20000, .layout = {MEMORY_EXPOSED}})

/* A test's state is its world. */
#define SCENARIO(test) cmocka_unit_test_setup_teardown(test, scenario_begin, scenario_end)

int scenario_begin(void **state);
int scenario_end(void **state);

/* Runs the tests under several seeds. The arguments are [SEED [TEST]]; a named test is traced. */
int scenario_main(int argc, char **argv, const struct CMUnitTest *tests, size_t count);

/* Run until the condition holds, which it must in time. */
#define AWAIT(world, limit, condition)                                                    \
	for (uint64_t await_end = world_now(world) + (limit); !(condition);)              \
	REQUIRE(world, sim_advance(&(world)->net.clock, await_end), "line %d: never: %s", \
	        __LINE__, #condition)

/* Let count things happen, within a second. */
void run_steps(struct world *world, unsigned int count);

/* Submit count messages alike. Returns the first, and the rest follow it in the ledger. */
struct message *send_many(struct node *from, o2_nid_t to, struct order order, unsigned int count);

/* Send one message, and return its status. */
int send_and_wait(struct node *from, o2_nid_t to, struct order order);

/* How many messages, from first on, have completed with this status. */
unsigned int count_status(const struct message *first, int status);

struct o2_peer_info peer_of(const struct node *node, o2_nid_t nid);

static inline struct sim_dev *
dev_of(const struct node *node)
{
	return node->client.dev;
}

static inline struct sim_qp *
first_qp(const struct node *node)
{
	return TAILQ_FIRST(&dev_of(node)->qps);
}

/* Count the library's log lines from now until the scenario ends. */
void log_watch(void);
unsigned int log_lines(void);

#endif /* O2_SIM_SCENARIO_H */
