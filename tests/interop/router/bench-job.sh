#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# What bench runs in its two guests.
. "$O2_SOURCE/tests/interop/router/common.sh"

DEPTH=32
wire=(--set peer_credits=$DEPTH --set packing=off)

# rates SERVER GATEWAY: delivered messages a second, for each size.
rates() {
	run --nid 192.0.2.2@o2ib --peer "$1" --set routes="o2ib1:$2" "${wire[@]}" --op put-ack \
		--size 8,1m --window $DEPTH --duration "$O2_SECONDS"
	jq -sc 'map(select(.event == "result").msgs_per_s) | {small: .[0], large: .[1]}' run.json
}

if [ "$GUEST_SIDE" = 1 ]; then
	add_interface gate 192.0.2.11
	lnet_up peer_credits=$DEPTH concurrent_sends=$DEPTH
	lnetctl net add --net o2ib1 --if d0:gate
	routing_up
	start_router "${wire[@]}" --set large_router_buffers=256
	touch "$GUEST_DIR/routers-up"
	await finished 5
	stop router
else
	add_interface first 192.0.2.3
	add_interface second 192.0.2.4
	await routers-up
	start behind_kernel --nid 192.0.2.3@o2ib1 --set routes=o2ib:192.0.2.11@o2ib1 "${wire[@]}"
	start behind_o2pmd --nid 192.0.2.4@o2ib1 --set routes=o2ib:$FAR_SIDE "${wire[@]}"
	for _ in $(seq "$O2_ROUNDS"); do
		kernel=$(rates 192.0.2.3@o2ib1 $KERNEL)
		o2pmd=$(rates 192.0.2.4@o2ib1 $NEAR_SIDE)
		echo "{\"kernel\": $kernel, \"o2pmd\": $o2pmd}" | tee -a "$GUEST_DIR/rounds"
	done
	stop behind_kernel
	stop behind_o2pmd
	touch "$GUEST_DIR/finished"
fi
