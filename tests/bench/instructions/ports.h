/* SPDX-License-Identifier: BSD-3-Clause */
/* The ports of the library's instruction count: a sender, a receiver, and idle peers of both. */
#ifndef BENCH_PORTS_H
#define BENCH_PORTS_H

#include <o2pmd.h>

#define SENDER 1
#define RECEIVER 2
#define FIRST_IDLE_PEER 3
#define IDLE_PEERS_PER_PROCESS 100

o2_nid_t node_nid(unsigned int node);

/* These exit on failure. Each option is NAME=VALUE, and NULL ends them. */
struct o2_conf *start_eal(char *const *options);
void set_option(struct o2_conf *conf, const char *name, const char *value);
struct o2_port *open_node(struct o2_conf *conf, unsigned int node);

/* Drives the ports until each has that many peers up. */
void await_peers(struct o2_port *const *ports, unsigned int count, unsigned int peers);

#endif
