#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# Either side restarts under load.
. "$O2_SOURCE/tests/interop/lustre.sh"

lnet_up
selftest_up rpc_timeout=10
start node --nid $NODE
session_up
batch_up before kernel o2pmd brw write check=full size=64k
traffic_of o2pmd >/dev/null
kill -KILL "${pids[node]}"
reap node 137
start node --nid $NODE
expect "nid: $NODE" lnetctl ping $NODE
# The RPCs that died with the node time out, and the batch goes on. The node has lost the session.
sleep 10
eventually traffic_of kernel
lst stop before >/dev/null
session_down
session_up
batch_up after kernel o2pmd brw write check=full size=64k
traffic_of o2pmd >/dev/null
expect "is stopped" lst stop after
expect "Total 0 error nodes" lst show_error --session kernel
session_down
echo "the kernel loads a node that was killed under load and started again"

start client --nid 192.0.2.3@o2ib --peer $KERNEL --set peer_credits=8 --op lst-read --size 64k --duration 200
eventually has_connections 192.0.2.3 1
sleep 3
# The network goes first, since unloading lnet_selftest under load can hang in the kernel.
lnetctl net del --net o2ib
lnet_down
lnet_up
selftest_up rpc_timeout=10
reap client 1
holds client.json '.completed > 0 and .corrupt == 0 and .completed + .failed == .sent'
grep "$KERNEL" client.log | tail -n 1
run --nid 192.0.2.3@o2ib --peer $KERNEL --set peer_credits=8 --op lst-read --size 64k --count 50
# This node has stayed up, and knew the kernel's last incarnation.
session_up
batch_up again o2pmd kernel brw read check=full size=64k
traffic_of o2pmd >/dev/null
expect "is stopped" lst stop again
expect "Total 0 error nodes" lst show_error --session o2pmd
session_down
stop node
holds node.json '.corrupt == 0'
echo "a load reports the kernel's restart, and nodes old and new work with it afterwards"
# The RPCs that were in flight when our node was killed, and when the kernel's network was removed.
notices='Client RPC expired|BRW RPC to .* failed with -110|is not a local nid'
finish "$notices|BRW bulk READ failed for RPC|Bulk transfer .* has failed|Skipped [0-9]+ previous"
