#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# Four connections to a peer, and checksums.
. "$O2_SOURCE/tests/interop/lustre.sh"

lnet_up conns_per_peer=4
selftest_up
start node --nid $NODE --set queues=4
session_up
batch_up write kernel o2pmd brw write check=full size=64k
batch_up read o2pmd kernel brw read check=full size=64k
traffic_of o2pmd >/dev/null
has_connections $NODE 4
expect "is stopped" lst stop write
expect "is stopped" lst stop read
no_lst_errors
session_down
stop node
start client --nid 192.0.2.3@o2ib --peer $KERNEL --set peer_credits=8 --set conns_per_peer=4 \
	--set cksum=on --op lst-read --size 64k --duration 4
eventually has_connections 192.0.2.3 4
reap client
holds client.json '.completed > 0 and .failed == 0'
echo "four connections carry traffic, whoever dials; the kernel accepts our checksums"
finish
