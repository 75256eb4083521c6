/* SPDX-License-Identifier: BSD-3-Clause */
/* Offers a node's rails and peers through rte_telemetry, for o2ctl. */
#ifndef O2_LNET_TELEMETRY_H
#define O2_LNET_TELEMETRY_H

struct o2_lnet;
struct o2_port;

/* The node is offered only if its first port is, and only until that port closes. */
void lnet_telemetry_add(const struct o2_lnet *node, const struct o2_port *first);

/* Returns once no command is reading the node. */
void lnet_telemetry_remove(const struct o2_lnet *node);

#endif /* O2_LNET_TELEMETRY_H */
