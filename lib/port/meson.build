# SPDX-License-Identifier: BSD-3-Clause
lib_sources += files(
    'audit.c',
    'buf_pool.c',
    'inspect.c',
    'loop.c',
    'mem.c',
    'peers.c',
    'port.c',
    'stats.c',
    'telemetry.c',
    'version.c',
)
