# SPDX-License-Identifier: BSD-3-Clause
lib_sources += files('check.c', 'conf.c', 'options.c', 'spelling.c', 'syntax.c', 'values.c')
