#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# test_early_reuse.sh PROGRAM: a driver that reuses a send buffer before its completion passes on
# the plain model and fails on the harsh one, where the shipped driver passes.
set -eu
run=$(dirname "$0")/../mlx5-model/run

"$run" "$1" planted
export MLX5_MODEL_HARSH=1
"$run" "$1"
if output=$("$run" "$1" planted 2>&1) ||
	[[ $output != *'violation:'*'source buffer was reused before its completion'* ]]; then
	echo "the planted bug was not reported: $output"
	exit 1
fi
