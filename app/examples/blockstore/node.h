/* SPDX-License-Identifier: BSD-3-Clause */
/* What the block store's client and server share: a port with one queue on each lcore. */
#ifndef BLOCKSTORE_NODE_H
#define BLOCKSTORE_NODE_H

#include <o2pmd.h>

/* Start EAL, and step argc and argv past its options. These calls end the process on failure. */
void node_start_eal(int *argc, char ***argv);
struct o2_port *node_open(const char *nid);
struct o2_mem *node_alloc(struct o2_port *port, size_t length);

/* One turn of the application on a queue. Returns 0 if it had nothing to do. */
typedef unsigned int node_step_fn(struct o2_queue *queue, void *arg);

/* Drive each queue and call step on its own lcore, until the port stops, as a signal makes it. */
void node_run(struct o2_port *port, node_step_fn *step, void *arg);

#endif /* BLOCKSTORE_NODE_H */
