# SPDX-License-Identifier: BSD-3-Clause
lib_sources += files('inspect.c', 'loop.c', 'mem.c', 'port.c', 'telemetry.c')
