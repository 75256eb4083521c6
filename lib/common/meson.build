# SPDX-License-Identifier: BSD-3-Clause
lib_sources += files('doorbell.c', 'eal_objects.c', 'errors.c', 'log.c')
