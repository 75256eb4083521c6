# SPDX-License-Identifier: BSD-3-Clause
# Helpers that several tiers share. A C test takes `dependencies: test_common`, and includes
# "common/NAME.h". It links only the helpers that it calls.
test_common_sources = []

test_includes = include_directories('..')
test_common = declare_dependency(
    link_with: static_library('test-common', test_common_sources,
        include_directories: test_includes,
        dependencies: [o2pmd_internal, cmocka],
    ),
    include_directories: test_includes,
    dependencies: [o2pmd_internal, cmocka],
)

# For tests that read captures, or anything else in tests/data.
recording_dep = declare_dependency(
    sources: files('recording.c'),
    compile_args: '-DTEST_DATA="@0@"'.format(meson.project_source_root() / 'tests/data'),
    dependencies: [test_common, dependency('libpcap')],
)
