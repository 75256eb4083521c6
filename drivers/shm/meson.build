# SPDX-License-Identifier: BSD-3-Clause
lib_sources += files(
    'bulk.c',
    'device.c',
    'doorbell.c',
    'endpoint.c',
    'export.c',
    'poll.c',
    'queues.c',
    'receive.c',
    'region.c',
    'segment.c',
    'send.c',
    'socket.c',
    'stores.c',
    'supply.c',
)
lib_cflags += '-DO2_DRIVER_SHM'
