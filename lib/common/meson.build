# SPDX-License-Identifier: BSD-3-Clause
lib_sources += files('wakeup.c', 'eal_objects.c', 'errors.c', 'log.c')
