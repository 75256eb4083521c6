#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# test_gpu_example.sh PROGRAM: the example moves a block between two stand-in GPUs, on the model.
set -eu
exec 3< <(exec "$1" 192.0.2.2@o2ib 2>&1)
server=$!
trap 'kill $server 2>/dev/null || true' EXIT
while read -r line <&3 && [ "$line" != listening ]; do
	echo "$line"
done
"$1" 192.0.2.1@o2ib 192.0.2.2@o2ib | grep 'came back intact'
wait $server
