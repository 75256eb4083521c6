# SPDX-License-Identifier: BSD-3-Clause
lib_sources += files(
    'buf_pool.c',
    'inspect.c',
    'loop.c',
    'mem.c',
    'open.c',
    'peers.c',
    'port_node.c',
    'process.c',
    'stats.c',
    'telemetry.c',
    'version.c',
)
