# SPDX-License-Identifier: BSD-3-Clause
# A dialler that withholds its RTU is never rejected, on real rdma_cm.
exec "$O2_BUILD/tests/faults/test_rtu" verbs
