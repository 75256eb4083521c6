/* SPDX-License-Identifier: BSD-3-Clause */
/* The side of a node that serves other nodes. Each worker has a server of its own. */
#ifndef TESTPMD_SERVER_H
#define TESTPMD_SERVER_H

#include "stream.h"

/* Give each of the node's workers a server, before the lcores start. */
int servers_create(struct node *node, struct o2_error *error);

/* Free the servers, between node_close() and workers_free(). */
void servers_free(struct node *node);

/* Add what the node has done for others, selftest included, to a sum. Any thread but an lcore. */
void servers_add(struct node *node, struct served *served);

#endif /* TESTPMD_SERVER_H */
