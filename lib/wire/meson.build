# SPDX-License-Identifier: BSD-3-Clause
lib_sources += files('lnet_header.c', 'o2ib.c', 'pack.c')
