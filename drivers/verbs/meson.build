# SPDX-License-Identifier: BSD-3-Clause
lib_sources += files(
    'accounting.c', 'burst.c', 'cq.c', 'describe.c', 'device.c', 'endpoint.c', 'events.c',
    'kernel_listener.c', 'memory.c', 'probe.c', 'qp.c',
)
foreach name: ['libibverbs', 'librdmacm', 'libnl-3.0', 'numa']
    lib_deps += dependency(name, include_type: 'system')
endforeach
lib_cflags += '-DO2_DRIVER_VERBS'
