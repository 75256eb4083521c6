# SPDX-License-Identifier: BSD-3-Clause
soak = executable('o2-soak', 'supervisor.c', 'node.c', include_directories: test_includes,
    dependencies: o2pmd_dep)

test('soak', soak, args: ['--seconds', '9', '--seed', '1'], suite: 'shm', timeout: 300)
