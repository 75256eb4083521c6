/* SPDX-License-Identifier: BSD-3-Clause */
/* What the router's cmocka programs share. Each takes [SEED [TEST]]; naming a test traces it. */
#ifndef O2_TESTS_ROUTER_SCENARIO_H
#define O2_TESTS_ROUTER_SCENARIO_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "scripted.h"
#include "site.h"

/* The usual site: clients on o2ib1, servers on o2ib2, and routers numbered from 100 between. */
#define CLIENT_ROUTE "routes=o2ib2:10.1.100.1@o2ib1:1 "
#define SERVER_ROUTE "routes=o2ib1:10.2.100.1@o2ib2:1 "
#define CLIENT_ROUTES "routes=o2ib2:10.1.[100-101].1@o2ib1:1 "
#define SERVER_ROUTES "routes=o2ib1:10.2.[100-101].1@o2ib2:1 "

/* Each test has a new one. */
extern struct cluster *cluster;

int scenario_set_up(void **state);
int scenario_tear_down(void **state);
#define SCENARIO(test) cmocka_unit_test_setup_teardown(test, scenario_set_up, scenario_tear_down)

/* Start EAL, and read the command line. Exits on failure. */
void scenario_prepare(int argc, char **argv);

/* A scripted node that is connected to one router, and is closed with the cluster. */
struct scripted *scripted_at(unsigned int net, unsigned int node, o2_nid_t router);

/* Run a flow to its end, and require that all its messages succeed. */
void require_flow(struct endpoint *from, struct flow model);

/* require_flow() for PUTs and GETs of sizes on both sides of every limit. */
void require_every_size(struct endpoint *from, o2_nid_t to);

#endif /* O2_TESTS_ROUTER_SCENARIO_H */
