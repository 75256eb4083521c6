# SPDX-License-Identifier: BSD-3-Clause
crowd = executable('crowd', 'crowd.c', dependencies: o2pmd_dep)
exiting_eal = executable('exiting-eal', 'exiting_eal.c', dependencies: o2pmd_dep,
    link_args: '-Wl,--wrap=rte_eal_init')

test('hosts',
    executable('test_hosts', 'test_hosts.c', 'resolver.c', dependencies: test_common,
        link_args: '-Wl,--wrap=getaddrinfo,--wrap=freeaddrinfo',
        c_args: '-DSITE_FILES="@0@"'.format(meson.project_source_root() / 'tests/data/site')),
    suite: 'unit')
test('port-options', executable('test_port_options', 'test_port_options.c', dependencies: test_common),
    suite: 'shm', timeout: 120)
test('config-files', python, args: files('test_config.py'), env: test_env, depends: o2ctl,
    suite: 'unit', timeout: 120)
test('site-files', python, args: files('test_site_files.py'), env: test_env, depends: o2ctl,
    suite: 'unit', timeout: 120)
test('o2ctl', python, args: files('test_nodes.py'), env: test_env,
    depends: [crowd, exiting_eal, o2ctl, testpmd], suite: ['shm', 'lengthy'], timeout: 300)
