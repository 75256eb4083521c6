#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# The longest pause when a client loses one of two rails: first between two kernels, and then between
# two o2pmd nodes. Each client keeps one checked write of 16 KiB in flight. It prints one JSON object.
#
#   O2_LUSTRE_DIR=FOLDER tests/interop/run --pair tests/interop/rail-pause.sh
. "$O2_SOURCE/tests/interop/router/common.sh"

LOSSES=3
SERVER_NIDS=192.0.2.11@o2ib,198.51.100.11@o2ib1
CLIENT_NIDS=192.0.2.12@o2ib,198.51.100.12@o2ib1

packets() {
	read -r sent <"/sys/class/infiniband/$1/ports/1/hw_counters/sent_pkts"
}

# LNet takes a tunnel for down while its state is "unknown".
second_link_up() {
	ip link set d1 up
	ip link set d1 state up
}

second_rail_is_used() {
	local before
	packets rxe1
	before=$sent
	sleep 1
	packets rxe1
	((sent > before + 50))
}

# The same stopwatch serves both: the longest time for which the rail that is left sent no write.
# A write is 16 KiB, and so at least four packets.
longest_pause_ms() {
	local now last=${EPOCHREALTIME/./} end longest=0 moved
	packets rxe0
	moved=$sent end=$((last + 8000000))
	ip link set d1 down
	while now=${EPOCHREALTIME/./} && ((now < end || (now - last > 1000000 && now < end + 70000000))); do
		packets rxe0
		((sent < moved + 8)) || { moved=$sent last=$now; }
		((now - last <= longest)) || longest=$((now - last))
		sleep 0.02
	done
	second_link_up
	echo $((longest / 1000))
}

pauses() {
	for _ in $(seq $LOSSES); do
		eventually second_rail_is_used
		longest_pause_ms
	done | paste -sd,
}

# The guests have one cable, so the second rail is a tunnel through it.
modprobe vxlan
ip link add d1 mtu 8900 type vxlan id 1 dstport 4789 remote "192.0.2.$((3 - GUEST_SIDE))"
second_link_up
ip address add "198.51.100.$GUEST_SIDE/24" dev d1
ip address add "198.51.100.1$GUEST_SIDE/24" dev d1
add_interface spare "192.0.2.1$GUEST_SIDE"
rdma link add rxe1 type rxe netdev d1
lnet_up
lnetctl net add --net o2ib1 --if d1
selftest_up
if [ "$GUEST_SIDE" = 1 ]; then
	start server --nid $SERVER_NIDS --set peer_credits=8
	meet ready
	await finished 5
	stop server
	exit 0
fi

meet ready
lst new_session pause >/dev/null
lst add_group server $KERNEL >/dev/null
lst add_group client 192.0.2.2@o2ib >/dev/null
lst add_batch write
lst add_test --batch write --from client --to server --concurrency 1 brw write check=full size=16k
lst run write
kernel=$(pauses)
kernel_errors=$(lst show_error client | sed -n 's/.*\[Session \([0-9]*\) brw errors.*/\1/p')
session_down

start client --nid $CLIENT_NIDS --set peer_credits=8 --peer "${SERVER_NIDS%,*}" --op call-write \
	--size 16k --window 1 --verify --duration 280
o2pmd=$(pauses)
kill -INT "${pids[client]}"
wait "${pids[client]}" || true
unset "pids[client]"
holds client.json '.sent > 0 and .delivered == .sent and .failed == 0 and .corrupt == 0'
jq -c "select(.event == \"result\") | {kernel_ms: [$kernel], kernel_failed: ${kernel_errors:-0},
	o2pmd_ms: [$o2pmd], o2pmd_failed: .failed, longest_call_ms: (.latency_us.max / 1000 | round)}" client.json
touch "$GUEST_DIR/finished"
