#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# The kernel routes between two o2pmd nodes on different networks.
. "$O2_SOURCE/tests/interop/lustre.sh"

FAR=198.51.100.2@o2ib1
near=(--nid $NODE --peer $FAR --set peer_credits=8 --set routes=o2ib1:$KERNEL:1)

add_interface gate 198.51.100.1
ip address replace 198.51.100.2/24 dev d0 label d0:far
lnet_up
lnetctl net add --net o2ib1 --if d0:gate
routing_up

start far --nid $FAR --set peer_credits=8 --set routes=o2ib:198.51.100.1@o2ib1:1
for op in put get lst-read lst-write; do
	run "${near[@]}" --op $op --size 8,4k,64k,1m --count 16 --verify
	echo "routed $op: $(jq -s 'map(.completed // 0) | add' run.json) completed"
done
run "${near[@]}" --op ping --count 16
stop far
holds far.json '.corrupt == 0'
expect "route_count: [1-9][0-9]{2}" lnetctl stats show
finish
