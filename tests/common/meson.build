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
