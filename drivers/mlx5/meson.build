# SPDX-License-Identifier: BSD-3-Clause
# Elsewhere the verbs driver serves these cards: mmio.h has barriers for two architectures.
mlx5_option = get_option('mlx5').require(host_machine.cpu_family() in ['x86_64', 'aarch64'],
    error_message: 'the mlx5 driver needs x86-64 or arm64')
libmlx5 = dependency('libmlx5', required: mlx5_option, include_type: 'system')
if libmlx5.found()
    lib_sources += files('poll.c', 'receive.c', 'send.c', 'setup.c')
    lib_deps += libmlx5
    lib_cflags += '-DO2_DRIVER_MLX5'
endif
