#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# Two kernels that only o2-router joins. Then the far kernel routes too, on to an o2pmd node:
#
#   near kernel -- o2ib -- o2-router -- o2ib1 -- far kernel -- o2ib2 -- o2-testpmd
#   \________ first guest ________/              \______ second guest ______/
. "$O2_SOURCE/tests/interop/router/common.sh"

FAR_KERNEL=192.0.2.2@o2ib1
FAR_GATEWAY=192.0.2.3@o2ib2
LAST=192.0.2.4@o2ib2

# route_is STATE NET
route_is() {
	lnetctl route show -v --net "$2" | grep -Eq "state: +$1"
}

# selftest NID SIZE...: lst's ping, and its read and write with every byte checked.
selftest() {
	local tests=(ping) size test rates number=0
	for size in "${@:2}"; do
		tests+=("brw read check=full size=$size" "brw write check=full size=$size")
	done
	lst new_session routed >/dev/null
	lst add_group near $KERNEL >/dev/null
	expect "are added" lst add_group far "$1"
	for test in "${tests[@]}"; do
		# shellcheck disable=SC2086
		batch_up batch$((++number)) near far $test
		rates=$(traffic_of far)
		expect "is stopped" lst stop batch$number
		echo "$test: $1 receives and sends$rates messages/s"
	done
	expect "Total 0 error nodes" lst show_error near
	expect "Total 0 error nodes" lst show_error far
	session_down
}

near_guest() {
	start_router --set routes=o2ib2:$FAR_KERNEL
	touch "$GUEST_DIR/router-up"
	lnetctl route add --net o2ib1 --gateway $NEAR_SIDE --hop 1
	await far-up
	eventually route_is up o2ib1
	expect "nid: $FAR_SIDE" lnetctl peer show --nid $NEAR_SIDE
	expect "nid: $FAR_KERNEL" lnetctl ping $FAR_KERNEL
	selftest $FAR_KERNEL 1k 4k 1M

	touch "$GUEST_DIR/chain"
	lnetctl route add --net o2ib2 --gateway $NEAR_SIDE --hop 2
	await chain-up
	eventually lnetctl ping $LAST
	selftest $LAST 4k 1M
	healthy

	# The kernel checks its gateways once a minute, so only the push can be this quick.
	kill -TERM "${pids[router]}"
	sleep 3
	route_is down o2ib1 || fail "the route is still up after the push"
	reap router
	jq -c 'select(.event == "result") | .counters |= with_entries(select(.key | test("^router")))' router.json
	holds router.json '.forwarded > 100 and .dropped == .counters.router_dropped_no_route'
	touch "$GUEST_DIR/finished"
}

far_guest() {
	lnetctl net add --net o2ib1 --if d0
	lnetctl net del --net o2ib
	await router-up
	lnetctl route add --net o2ib --gateway $FAR_SIDE --hop 1
	eventually route_is up o2ib
	touch "$GUEST_DIR/far-up"

	await chain
	add_interface gate "${FAR_GATEWAY%@*}"
	add_interface last "${LAST%@*}"
	lnetctl net add --net o2ib2 --if d0:gate
	routing_up
	start last --nid $LAST --set peer_credits=8 --set routes=o2ib:$FAR_GATEWAY,o2ib1:$FAR_GATEWAY
	touch "$GUEST_DIR/chain-up"

	await finished
	expect "route_count: [1-9][0-9]+" lnetctl stats show
	stop last
	holds last.json '.corrupt == 0'
}

lnet_up
selftest_up
if [ "$GUEST_SIDE" = 1 ]; then near_guest; else far_guest; fi
! dmesg --notime | grep -E 'LBUG|ASSERTION|Call Trace' || fail "the kernel has crashed"
