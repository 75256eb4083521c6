#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# The longest pause when a client loses one of two rails: first between two o2pmd nodes, and then
# between two kernels. Each client keeps one checked write of 16 KiB in flight, and loses a rail once.
# It prints one JSON object.
#
#   O2_LUSTRE_DIR=FOLDER tests/interop/run --pair tests/interop/rail-pause.sh
. "$O2_SOURCE/tests/interop/router/common.sh"

# The guests have one cable, so further rails are tunnels through it. Soft-RoCE carried nothing on a
# tunnel that had been down, so each client gets a tunnel of its own to lose.
# add_rail NUMBER SUBNET
add_rail() {
	ip link add "d$1" up mtu 8900 type vxlan id "$1" dstport 4789 remote "192.0.2.$((3 - GUEST_SIDE))"
	ip link set "d$1" state up # LNet takes the state "unknown" for down.
	ip address add "$2.$GUEST_SIDE/24" dev "d$1"
	rdma link add "rxe$1" type rxe netdev "d$1"
}

kernel_up() {
	lnet_up
	lnetctl net add --net o2ib1 --if d2
	selftest_up
}

packets() {
	read -r sent <"/sys/class/infiniband/rxe$1/ports/1/hw_counters/sent_pkts"
}

rail_is_used() {
	local before
	packets "$1"
	before=$sent
	sleep 1
	packets "$1"
	((sent > before + 50))
}

# The same stopwatch serves both: the longest time for which the rail that is left sent no write.
# A write is 16 KiB, and so at least four packets.
pause_for_loss_of() {
	local now last end longest=0 moved
	eventually rail_is_used "$1"
	packets 0
	last=${EPOCHREALTIME/./}
	moved=$sent end=$((last + 8000000))
	ip link set "d$1" down
	while now=${EPOCHREALTIME/./} && ((now < end || (now - last > 1000000 && now < end + 70000000))); do
		packets 0
		((now - last <= longest)) || longest=$((now - last))
		((sent < moved + 8)) || { moved=$sent last=$now; }
		sleep 0.02
	done
	echo $((longest / 1000))
}

# The guests are thrown away, and LNet can take minutes to unload after such a loss.
trap - EXIT
modprobe vxlan
add_interface spare "192.0.2.1$GUEST_SIDE"
add_rail 1 198.51.100
add_rail 2 203.0.113
nids=192.0.2.1$GUEST_SIDE@o2ib,198.51.100.$GUEST_SIDE@o2ib1
if [ "$GUEST_SIDE" = 1 ]; then
	start server --nid "$nids" --set peer_credits=8
	meet o2pmd-up
	await o2pmd-done
	stop server
	kernel_up
	meet kernels-up
	await finished 5
	exit 0
fi

meet o2pmd-up
start client --nid "$nids" --set peer_credits=8 --peer 192.0.2.11@o2ib --op call-write \
	--size 16k --window 1 --verify --duration 280
o2pmd=$(pause_for_loss_of 1)
kill -INT "${pids[client]}"
wait "${pids[client]}" || true
touch "$GUEST_DIR/o2pmd-done"
holds client.json '.sent > 0 and .delivered == .sent and .failed == 0 and .corrupt == 0'

kernel_up
meet kernels-up
lst new_session pause >/dev/null
lst add_group server $KERNEL >/dev/null
lst add_group client 192.0.2.2@o2ib >/dev/null
lst add_batch write
lst add_test --batch write --from client --to server --concurrency 1 brw write check=full size=16k >&2
lst run write >&2
kernel=$(pause_for_loss_of 2)
kernel_errors=$(lst show_error client | sed -n 's/.*\[Session \([0-9]*\) brw errors.*/\1/p')

jq -c "select(.event == \"result\") | {kernel_ms: $kernel, kernel_failed: ${kernel_errors:-0},
	o2pmd_ms: $o2pmd, o2pmd_failed: .failed, longest_call_ms: (.latency_us.max / 1000 | round)}" client.json
touch "$GUEST_DIR/finished"
