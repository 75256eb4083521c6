#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# test_planted.sh PLANT: the model fails the run, and names the cause, for each planted bug.
set -u
run=$(dirname "$0")/../run
plant=$1
status=0

expect_violation() {
	local output
	if output=$("$run" "$plant" "$1" 2>&1) || [[ $output != *violation:*$2* ]]; then
		echo "$1 was not reported as \"$2\": $output"
		status=1
	fi
}

"$run" "$plant" none || status=1
while read -r fault message; do
	expect_violation "$fault" "$message"
done <<'FAULTS'
index wrong index
opcode opcode is unknown
size size disagrees with the doorbell record
inline-size inline data does not fit
empty-pointer length 0
reserved reserved bits
no-fence no fence
early-rebind neither completed nor been fenced
no-record announces nothing new
first-wqe not the start of the last WQE
same-half does not alternate
other-register names no queue of that register
blueflame-data differs from the WQE
blueflame-gap out of order
blueflame-short stopped short
blueflame-long past the end
blueflame-batch lone WQE
arm-record differs from its record
arm-index wrong consumer index
arm-sequence wrong sequence number
cq-overrun overrun
send-overflow send ring overflows
recv-overflow receive ring overflows
FAULTS

# Only the harsh mode is slow enough to catch this one.
"$run" "$plant" early-wqe-reuse || status=1
MLX5_MODEL_HARSH=1 expect_violation early-wqe-reuse 'overwritten before its completion'
exit $status
