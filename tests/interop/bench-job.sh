#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# What bench runs in its two guests.
. "$O2_SOURCE/tests/interop/lustre.sh"

# A client sends one message for each RPC.
kernel_rate() {
	lst new_session bench >/dev/null
	lst add_group server $KERNEL >/dev/null
	lst add_group client 192.0.2.2@o2ib >/dev/null
	batch_up ping client server ping
	lst stat --rate --write --avg --delay "$O2_SECONDS" --count 1 client | awk '$2 == "Avg:" { print $3 }'
	expect "is stopped" lst stop ping
	expect "Total 0 error nodes" lst show_error --session client
	session_down
}

o2pmd_rate() {
	run --nid 192.0.2.3@o2ib --peer $KERNEL --set peer_credits=8 --op lst-ping --window 8 \
		--duration "$O2_SECONDS"
	jq 'select(.event == "result") | .msgs_per_s | round' run.json
}

lnet_up
selftest_up
meet ready
if [ "$GUEST_SIDE" = 2 ]; then
	add_interface spare 192.0.2.3
	for _ in $(seq "$O2_ROUNDS"); do
		kernel=$(kernel_rate)
		o2pmd=$(o2pmd_rate)
		echo "{\"kernel\": $kernel, \"o2pmd\": $o2pmd}" | tee -a "$GUEST_DIR/rounds"
	done
	touch "$GUEST_DIR/finished"
fi
# Seldom, since it shares the server's only core.
until [ -e "$GUEST_DIR/finished" ]; do sleep 5; done
