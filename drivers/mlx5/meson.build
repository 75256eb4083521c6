# SPDX-License-Identifier: BSD-3-Clause
# Elsewhere the verbs driver serves these cards: mmio.h has barriers for two architectures.
if host_machine.cpu_family() in ['x86_64', 'aarch64']
    lib_sources += files('poll.c', 'receive.c', 'send.c', 'setup.c')
    lib_deps += dependency('libmlx5', include_type: 'system')
    lib_cflags += '-DO2_DRIVER_MLX5'
endif
