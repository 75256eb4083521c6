# SPDX-License-Identifier: BSD-3-Clause
# The driver contract, on real verbs and rdma_cm.
exec "$O2_BUILD/tests/driver/test_contract" verbs 192.0.2.1 verbs 192.0.2.2
