# SPDX-License-Identifier: BSD-3-Clause
lib_sources += files(
    'bell.c',
    'bulk.c',
    'copy.c',
    'device.c',
    'endpoint.c',
    'lending.c',
    'link.c',
    'poll.c',
    'queues.c',
    'region.c',
    'segment.c',
    'send.c',
    'stores.c',
    'supply.c',
)
lib_cflags += '-DO2_DRIVER_SHM'
