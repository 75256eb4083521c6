# SPDX-License-Identifier: BSD-3-Clause
crowd = executable('crowd', 'crowd.c', dependencies: o2pmd_dep)

test('config-files', python, args: files('test_config.py'), env: test_env, depends: o2ctl,
    suite: 'unit', timeout: 120)
test('o2ctl', python, args: files('test_nodes.py'), env: test_env,
    depends: [crowd, o2ctl, testpmd], suite: 'shm', timeout: 300)
