# SPDX-License-Identifier: BSD-3-Clause
# Races, small QPs and restarts, on real rdma_cm.
exec "$O2_BUILD/tests/faults/test_healing" verbs
