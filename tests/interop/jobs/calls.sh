#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# Calls through the kernel's router; and clients with process numbers, on the kernel's own address.
. "$O2_SOURCE/tests/interop/lustre.sh"

options="driver=verbs hugepages=off memory_mb=128 peer_credits=8"
soak() {
	"$O2_BUILD/tests/rpc/rpc-soak" --seconds 2 --bulk 2500000 "$@"
}

add_interface gate 198.51.100.1
ip address replace 198.51.100.2/24 dev d0 label d0:far
lnet_up
lnetctl net add --net o2ib1 --if d0:gate
routing_up

soak --calm --clients 1 --client "nid=$NODE process=0 routes=o2ib1:$KERNEL:1 $options" \
	--server "nid=198.51.100.2@o2ib1 routes=o2ib:198.51.100.1@o2ib1:1 $options"
expect "route_count: [1-9][0-9]{2}" lnetctl stats show

# These processes share the kernel's address, and its connection to a third node must not notice.
start third --nid 192.0.2.3@o2ib --set peer_credits=8
lnetctl ping 192.0.2.3@o2ib >/dev/null
before=$(kernel_connections 192.0.2.3@o2ib)
soak --calm --clients 2 --client "nid=$KERNEL $options" --server "nid=192.0.2.4@o2ib $options"
run --nid $KERNEL --set process=-1 --peer 192.0.2.3@o2ib --op ping --count 4
[ -n "$before" ] && [ "$(kernel_connections 192.0.2.3@o2ib)" = "$before" ] ||
	fail "the kernel's connection changed"

# The kernel rejects such a client without a word in its log, and keeps no record of it.
refused 1 "rejected: a kernel" testpmd --nid 192.0.2.3@o2ib --set process=-1 --peer $KERNEL --op ping --count 1
[ "$(kernel_connections 192.0.2.3@o2ib)" = "$before" ] || fail "the kernel's connection changed"
! lnetctl peer show | grep -F '<' || fail "the kernel has a peer on an unknown network"
stop third
# The workload cancels calls, and a kernel notes each of their bulk PUTs that is then declined.
finish "PUT_NACK from|Skipped [0-9]+ previous"
