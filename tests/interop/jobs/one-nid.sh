#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# Two processes with one NID dial a kernel in turn. Each says so, once.
. "$O2_SOURCE/tests/interop/lustre.sh"

lnet_up
declare -A prompts
for twin in first second; do
	mkfifo $twin.in
	exec {fd}<>$twin.in
	prompts[$twin]=$fd
	o2-testpmd "${EAL[@]}" -- --driver verbs --nid $NODE --set listen=off --set peer_credits=8 -i \
		<$twin.in >$twin.log 2>&1 &
	pids[$twin]=$!
	eventually grep -q "is ready" $twin.log
done

is_new_connection() {
	has_connections $NODE 1 && [ "$(kernel_connections $NODE)" != "$1" ]
}

for twin in first second first second first second first second; do
	before=$(kernel_connections $NODE)
	echo "connect $KERNEL" >&"${prompts[$twin]}"
	eventually is_new_connection "$before"
done
for twin in first second; do
	echo quit >&"${prompts[$twin]}"
	reap $twin
	[ "$(grep -c "another live process uses our NID $NODE" $twin.log)" = 1 ]
done
echo "both processes name the cause, once"
finish 'Conn stale|Skipped'
