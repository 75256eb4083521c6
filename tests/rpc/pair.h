/* SPDX-License-Identifier: BSD-3-Clause */
/* A server and its clients in one process, on the driver that the command line names. */
#ifndef TESTS_RPC_PAIR_H
#define TESTS_RPC_PAIR_H

#include <errno.h>
#include <stdlib.h>

#include <rte_common.h>

#include "common/checks.h"
#include "common/real_time.h"
#include "o2_rpc.h"
#include "pattern.h"

#define ECHO_SERVICE 1 /* replies with the request's data, and its op as the status */
#define HELD_SERVICE 2 /* has no handler: the test collects its calls */
#define OWN_SERVICE 3  /* is free for a test's own handler */

struct end {
	struct o2_rpc *rpc;
	struct o2_rpc_queue *rq; /* the first */
	struct o2_port *port;
	o2_nid_t nid;
	bool paused; /* pair_step() leaves it alone, as if its process were stopped */
};

struct pair {
	const char *driver;
	struct end server, client, other;
};

extern struct pair pair;

/* Open 192.0.2.<host>@o2ib. options is "name=value name=value", and conf may be NULL. */
void end_open(struct end *end, unsigned int host, const char *options,
              const struct o2_rpc_conf *conf);
void end_close(struct end *end);
/* Open the server with its two services. */
void server_open(const char *options, const struct o2_rpc_conf *conf);
/* A cmocka fixture: the server and the client, with default options. */
int pair_open(void **state);
int pair_close(void **state);

/* Step every queue of the open ends once. Fails the test after the deadline. */
void pair_step(uint64_t deadline_ms);

#define RUN_UNTIL(condition)                                    \
	do {                                                    \
		const uint64_t deadline_ms = now_ms() + 120000; \
		while (!(condition))                            \
			pair_step(deadline_ms);                 \
	} while (0)

/* A call to the server, with no data. */
struct o2_call call_to(unsigned int service);
void submit(struct end *end, struct o2_call *call);
/* Wait for this call, which must be the end's next to complete, and check its result. */
#define expect_done(end, call, expected_status, expected_outcome)    \
	do {                                                         \
		assert_ptr_equal(next_done(end), call);              \
		assert_int_equal((call)->status, expected_status);   \
		assert_int_equal((call)->outcome, expected_outcome); \
	} while (0)
struct o2_call *next_done(struct end *end);
/* Wait for a call to HELD_SERVICE on the server's first queue. */
struct o2_rpc_request *next_request(void);
/* Make a call to ECHO_SERVICE, which must succeed. */
void expect_echo(struct end *end);
struct o2_rpc_stats stats_of(const struct end *end, unsigned int service);
uint64_t counter_of(const struct end *end, const char *name);

#define PAIR_TEST(name) cmocka_unit_test_setup_teardown(name, pair_open, pair_close)
#define OWN_PAIR_TEST(name) cmocka_unit_test_teardown(name, pair_close)

int test_calls(void);
int test_bulk(void);
int test_failures(void);
int test_queues(void);
int test_pool(void);

#endif /* TESTS_RPC_PAIR_H */
