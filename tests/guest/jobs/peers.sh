# SPDX-License-Identifier: BSD-3-Clause
# Misbehaving peers, on real rdma_cm.
exec "$O2_BUILD/tests/faults/test_peers" verbs
