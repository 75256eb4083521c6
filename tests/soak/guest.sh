#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# A job for tests/guest/run: the soak on Soft-RoCE, at a pace that an emulated guest can keep.
exec "$O2_BUILD/tests/soak/o2-soak" --driver verbs --seconds "${O2_SOAK_SECONDS:-9}" --rate 100 \
	--timeout 3 --fault-ms 2000
