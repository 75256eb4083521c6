# SPDX-License-Identifier: BSD-3-Clause
# o2-testpmd on Soft-RoCE: each operation, the memlock limit, and four ranks under mpirun.
echo guest >/proc/sys/kernel/hostname # mpirun refuses the default, "(none)".
O2_DRIVER=verbs exec /usr/bin/python3 "$O2_SOURCE/tests/testpmd/test_device.py" -v
