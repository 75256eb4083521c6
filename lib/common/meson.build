# SPDX-License-Identifier: BSD-3-Clause
lib_sources += files(
    'eal_objects.c',
    'errors.c',
    'log.c',
    'telemetry_reply.c',
    'trace.c',
    'trace_register.c',
    'wakeup.c',
)
if get_option('trace_fp')
    lib_cflags += '-DO2_TRACE_FP'
endif
