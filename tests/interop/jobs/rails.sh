#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# Multi-Rail with two NIs at each end, on two devices: discovery, lst both ways, and a lost rail.
. "$O2_SOURCE/tests/interop/lustre.sh"

SECOND_NID=198.51.100.2@o2ib1

# messages NET COUNTER: the kernel's count on its NI of that network.
messages() {
	lnetctl net show -v --net "$1" | awk -v key="$2:" '$1 == key { print $2; exit }'
}

exceeds() {
	(($(messages "$1" "$2") > $3))
}

# carries NET: far more messages cross it each way than pings could explain.
carries() {
	local counter
	for counter in send_count recv_count; do
		eventually exceeds "$1" $counter $(($(messages "$1" $counter) + 100))
	done
}

ip link add d1 up mtu 9000 type dummy
ip address add 198.51.100.1/24 dev d1
ip address add 198.51.100.2/24 dev d1
rdma link add rxe1 type rxe netdev d1
ip link set d1 carrier off
sleep 1
ip link set d1 carrier on
sleep 1

lnet_up
lnetctl net add --net o2ib1 --if d1
selftest_up rpc_timeout=5
start node --nid $NODE,$SECOND_NID

lnetctl discover $SECOND_NID | tee discover.log
expect "primary nid: $NODE" cat discover.log
expect "Multi-Rail: [Tt]rue" cat discover.log
expect "nid: $SECOND_NID" cat discover.log
[ "$(lnetctl peer show | grep -c 'primary nid')" = 1 ] || fail "not one peer: $(lnetctl peer show)"

session_up
for ends in "kernel o2pmd" "o2pmd kernel"; do
	# shellcheck disable=SC2086
	batch_up "from-${ends% *}" $ends brw write check=full size=16k
	carries o2ib
	carries o2ib1
	expect "is stopped" lst stop "from-${ends% *}"
done
no_lst_errors

# lst never repeats an RPC, so those that are on the lost rail fail. The run must go on.
for ends in "kernel o2pmd" "o2pmd kernel"; do
	expect "is running now" lst run "from-${ends% *}"
	carries o2ib1
	lost_at=$(date +%s%3N)
	ip link set d1 carrier off
	carries o2ib
	echo "client ${ends% *}: 100 messages each way within $(($(date +%s%3N) - lost_at)) ms of the loss"
	ip link set d1 carrier on
	carries o2ib1
	expect "is stopped" lst stop "from-${ends% *}"
done
session_down
stop node
holds node.json '.corrupt == 0 and all(.rails[]; .tx_messages > 100 and .rx_messages > 100)'

# The kernel logs the lost rail, so its log is searched only for what must never be there.
lnet_down
rdma link delete rxe1
ip link delete d1
! dmesg | grep -E 'LBUG|ASSERTION|Oops|Bad data' || fail "the kernel logged a fault"
