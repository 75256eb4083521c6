# SPDX-License-Identifier: BSD-3-Clause
lib_sources += files('eal.c', 'eal_args.c', 'eal_lcores.c', 'eal_memory.c', 'eal_runtime.c')
