/* SPDX-License-Identifier: BSD-3-Clause */
/* Showing a node's calls to rte_telemetry. */
#ifndef O2_RPC_TELEMETRY_H
#define O2_RPC_TELEMETRY_H

struct o2_rpc;

void rpc_telemetry_add(struct o2_rpc *rpc);
void rpc_telemetry_remove(struct o2_rpc *rpc);

#endif /* O2_RPC_TELEMETRY_H */
