/* SPDX-License-Identifier: BSD-3-Clause */
/* What the block store's client and server share: a node with one queue on each lcore. */
#ifndef BLOCKSTORE_NODE_H
#define BLOCKSTORE_NODE_H

#include <o2_rpc.h>

/* Start EAL, and step argc and argv past its options. These calls end the process on failure. */
void node_start_eal(int *argc, char ***argv);
/* SIGINT and SIGTERM stop the node that this opens. */
struct o2_rpc *node_open(const char *nid);
/* Drive each queue on its lcore until the node stops, and then close the node with its pools. */
void node_run(struct o2_rpc *rpc);
/* A pool of registered blocks, for one lcore. */
struct o2_buf_pool *node_create_pool(struct o2_rpc *rpc, uint32_t blocks);

#endif /* BLOCKSTORE_NODE_H */
