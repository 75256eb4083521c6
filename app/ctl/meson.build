# SPDX-License-Identifier: BSD-3-Clause
ctl_sources = files(
    'config.c',
    'doctor.c',
    'doctor_fabric.c',
    'doctor_host.c',
    'host.c',
    'main.c',
    'output.c',
    'ping.c',
    'ping_port.c',
    'prometheus.c',
    'remote.c',
    'routing.c',
    'settings.c',
    'show.c',
    'tables.c',
    'top.c',
)
