# SPDX-License-Identifier: BSD-3-Clause
lib_sources += files('kernel_guard.c', 'lnet_header.c', 'nid.c', 'nid_list.c', 'o2ib.c', 'pack.c')
