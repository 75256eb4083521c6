# SPDX-License-Identifier: BSD-3-Clause
lib_sources += files('registry.c')
subdir('shm')
subdir('verbs')
subdir('mlx5')
subdir('sim')
