#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# The kernel's lst console drives an o2pmd node, as a server and as a client.
. "$O2_SOURCE/tests/interop/lustre.sh"

lnet_up
selftest_up
start node --nid $NODE
session_up
expect "Active" lst ping --group o2pmd

tests=(ping)
for size in 1k 4k 64k 1M; do
	tests+=("brw read check=full size=$size" "brw write check=full size=$size")
done
number=0
for pair in "kernel o2pmd" "o2pmd kernel"; do
	for test in "${tests[@]}"; do
		batch=batch$((++number))
		# shellcheck disable=SC2086
		batch_up $batch $pair $test
		rates=$(traffic_of o2pmd)
		expect "is stopped" lst stop $batch
		no_lst_errors
		echo "${pair/ / to }, $test: o2pmd receives and sends$rates messages/s"
	done
done

session_down
stop node
holds node.json '.delivered > 0 and .corrupt == 0'
finish
