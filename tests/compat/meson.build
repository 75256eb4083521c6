# SPDX-License-Identifier: BSD-3-Clause
# What release 0.1.0 promised: see "Compatibility" in doc/contributing.md.
compat_env = test_env + {
    'PYTHONPATH': test_env['PYTHONPATH'] + ':' + meson.project_source_root() / 'tests/testpmd',
}
foreach name: ['abi', 'symbols', 'programs', 'nodes']
    test('compat-' + name, python, args: files('test_@0@.py'.format(name)), env: compat_env,
        depends: [o2pmd_shared, testpmd], suite: 'compat', timeout: 900, is_parallel: false)
endforeach
