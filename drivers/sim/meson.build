# SPDX-License-Identifier: BSD-3-Clause
# For tests alone: it is no part of the library.
sim_driver_sources = files('clock.c', 'cm.c', 'cq.c', 'device.c', 'net.c', 'post.c', 'qp.c',
    'transfer.c')
