#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# rping and perftest, which know nothing of the model, work on it between two processes.
set -u
address=192.0.2.1
# perftest meets over TCP. With rdma_cm it dials a second time, and may beat its own listener.
port=$((10000 + $$ % 20000))

for tool in rping ib_send_bw; do
	command -v $tool >/dev/null || { echo "skipped: $tool is not installed"; exit 77; }
done

# Runs a server and, until it is listening, its client again and again.
pair() {
	local server output
	$1 >/dev/null &
	server=$!
	for _ in $(seq 100); do
		if output=$($2 2>&1); then
			wait $server && return
			break
		fi
		sleep 0.1
	done
	echo "failed: $2: $output"
	kill $server 2>/dev/null
	exit 1
}

pair "rping -s -a $address -C 100 -S 1000 -V" "rping -c -a $address -C 100 -S 1000 -V"
for test in ib_send_bw 'ib_send_bw --use-srq' 'ib_write_bw -s 1048576' ib_read_bw \
	'ib_send_lat --events' ib_write_lat; do
	pair "$test -F -n 20 -p $port" "$test -F -n 20 -p $port 127.0.0.1"
done
