# SPDX-License-Identifier: BSD-3-Clause
soak = executable('o2-soak', 'supervisor.c', 'node.c', include_directories: test_includes,
    dependencies: o2pmd_dep)

test('soak', soak, args: ['--seconds', '9', '--seed', '1'], suite: 'shm', timeout: 300)
if get_option('b_sanitize') == 'none'
    test('soak-in-the-background', python, args: files('test_background.py'), env: test_env,
        depends: soak, suite: 'shm', timeout: 300)
endif
