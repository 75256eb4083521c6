/* SPDX-License-Identifier: BSD-3-Clause */
/* The sizes that the queue's structures share with the layers above a port. */
#ifndef O2_QUEUE_SIZES_H
#define O2_QUEUE_SIZES_H

/* The most ports that can share descriptors and regions. */
#define PORT_GROUP_MAX 32

/* The bytes in each descriptor that belong to the node: see tx_node_space(). */
#define TX_NODE_SPACE 48

#endif /* O2_QUEUE_SIZES_H */
