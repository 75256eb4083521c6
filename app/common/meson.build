# SPDX-License-Identifier: BSD-3-Clause
app_common_deps = [o2pmd_dep, dependency('jansson', version: '>= 2.11'), cc.find_library('m')]

# A program depends on this, and includes its headers as "common/NAME.h".
app_common = declare_dependency(
    link_with: static_library('o2pmd-app-common',
        files('flags.c', 'json.c', 'process.c', 'program.c', 'text.c', 'values.c'),
        dependencies: app_common_deps,
    ),
    include_directories: include_directories('..'),
    dependencies: app_common_deps,
)
