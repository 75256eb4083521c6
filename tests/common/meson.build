# SPDX-License-Identifier: BSD-3-Clause
# Helpers that several tiers share. With test_common, a C test reaches the library's internals and
# cmocka, and includes another folder's helper as "FOLDER/NAME.h".
test_includes = include_directories('..')
port_audit = static_library('port-audit', 'port_audit.c', dependencies: o2pmd_internal)
test_common = declare_dependency(
    link_with: port_audit,
    include_directories: test_includes,
    dependencies: [o2pmd_internal, cmocka],
)

# For tests that read captures, or anything else in tests/data.
recording_dep = declare_dependency(
    sources: files('recording.c'),
    compile_args: '-DTEST_DATA="@0@"'.format(meson.project_source_root() / 'tests/data'),
    dependencies: [test_common, dependency('libpcap')],
)
