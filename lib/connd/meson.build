# SPDX-License-Identifier: BSD-3-Clause
lib_sources += files(
    'accept.c',
    'attempt.c',
    'connd.c',
    'depth.c',
    'device.c',
    'dial.c',
    'duplicate.c',
    'handshake.c',
    'machine.c',
    'peers.c',
    'race.c',
    'redial.c',
    'report.c',
)
