#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# Queue depth 8 against a deep queue, with either side the deeper and either side dialling.
. "$O2_SOURCE/tests/interop/lustre.sh"

# On Soft-RoCE a kernel cannot make the CQ for a depth above 125.
for depths in "8 128" "120 8"; do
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
