#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# Queue depths, several connections to a peer, checksums, and both sides dialling at once.
. "$O2_SOURCE/tests/interop/lustre.sh"

for depths in "8 128" "128 8"; do
	read -r kernel ours <<<"$depths"
	lnet_up peer_credits="$kernel"
	selftest_up
	run --nid $NODE --peer $KERNEL --set peer_credits="$ours" --op lst-write --size 1k,64k --count 200
	holds run.json '.queue_depth == 8'
	start node --nid 192.0.2.3@o2ib --set peer_credits="$ours"
	session_up 192.0.2.3@o2ib
	batch_up read kernel o2pmd brw read check=full size=64k
	traffic_of o2pmd >/dev/null
	expect "is stopped" lst stop read
	no_lst_errors
	session_down
	stop node
	holds node.json '.queue_depth == 8'
	echo "kernel at depth $kernel, o2pmd at $ours: 8, whoever dials"
	finish "queue depth too large"
	dmesg --clear
done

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

add_interface middle 192.0.2.100
ip address replace 192.0.2.200/24 dev d0 label d0:high
INTERFACES=d0:middle lnet_up
for nid in $NODE 192.0.2.200@o2ib; do
	"$O2_BUILD/tests/interop/dial-together" $nid 192.0.2.100@o2ib
done
finish
