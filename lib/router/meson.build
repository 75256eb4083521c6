# SPDX-License-Identifier: BSD-3-Clause
lib_sources += files(
    'backlog.c',
    'forward.c',
    'loops.c',
    'pools.c',
    'router.c',
    'stats.c',
    'status.c',
    'store.c',
    'telemetry.c',
)
