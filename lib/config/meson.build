# SPDX-License-Identifier: BSD-3-Clause
lib_sources += files(
    'check.c',
    'conf.c',
    'document.c',
    'lnetctl.c',
    'load.c',
    'options.c',
    'routes.c',
    'spelling.c',
    'syntax.c',
    'values.c',
)
lib_deps += dependency('yaml-0.1')
