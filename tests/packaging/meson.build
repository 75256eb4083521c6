# SPDX-License-Identifier: BSD-3-Clause
foreach name: ['install', 'install_packages', 'subproject']
    test(name, python, args: files('test_@0@.py'.format(name)), env: test_env,
        depends: [o2pmd_shared, o2pmd_sealed], suite: 'packaging', timeout: 600)
endforeach

fresh_root = find_program('fresh-root')
foreach scenario: ['bookworm demo', 'bookworm deb', 'bookworm install', 'bookworm tests', 'trixie demo']
    test('fresh_' + scenario.underscorify(), fresh_root, args: scenario.split(), suite: 'long',
        timeout: 3600)
endforeach
