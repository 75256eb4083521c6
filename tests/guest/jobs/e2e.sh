# SPDX-License-Identifier: BSD-3-Clause
# The end-to-end suite, on real verbs and huge pages.
exec "$O2_BUILD/tests/e2e/test_e2e" verbs 192.0.2.1@o2ib verbs 192.0.2.2@o2ib
