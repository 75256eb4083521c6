#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# Loading a kernel node without a console.
. "$O2_SOURCE/tests/interop/lustre.sh"

load=(--nid $NODE --peer $KERNEL --set peer_credits=8)

# The console can open a session only where no other is left.
no_session_is_left() {
	expect "SESSION: after" lst new_session after
	session_down
}

lnet_up
refused 1 "modprobe lnet_selftest" testpmd "${load[@]}" --op lst-ping
selftest_up
run "${load[@]}" --op lst-ping --count 500
for op in lst-read lst-write; do
	run "${load[@]}" --op $op --size 8,1k,3976,3984,4k,64k,1m --count 24 --verify
done
no_session_is_left
echo "lst-ping, lst-read and lst-write work from 8 bytes to 1 MiB, and remove their session"

refused 2 "multiples of 8" testpmd "${load[@]}" --op lst-write --size 1001

lst new_session admin >/dev/null
lst add_group kernel $KERNEL >/dev/null
refused 1 'session "admin"' testpmd "${load[@]}" --op lst-ping
expect "Active" lst ping --group kernel
session_down
echo "another's session is left alone"

start long "${load[@]}" --op lst-write --size 64k --duration 200
eventually has_connections $NODE 1
run --nid 192.0.2.3@o2ib --peer $KERNEL --set peer_credits=8 --op lst-read --size 4k --duration 3
stop long
holds long.json '.completed > 0 and .completed == .sent'
no_session_is_left
echo "two clients share a session, and an interrupted one drains"

add_interface rail 192.0.2.100
lnetctl net add --net o2ib --if d0:rail
for op in lst-read lst-write; do
	run --nid 192.0.2.4@o2ib --peer $KERNEL,192.0.2.100@o2ib --set peer_credits=8 --op $op \
		--size 1k,64k --count 50 --verify
done
echo "both rails of a multi-rail kernel take a load"
finish
