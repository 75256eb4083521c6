# SPDX-License-Identifier: BSD-3-Clause
lnet_rig = static_library('lnet-rig', 'rig.c', dependencies: test_common)

foreach name, suite: {
    'formats': 'unit',
    'index': 'unit',
    'load': 'shm',
    'node': 'shm',
    'peers': 'shm',
    'portals': 'shm',
    'recorded': 'shm',
    'threads': ['shm', 'threads'],
}
    test('lnet-' + name,
        executable('test-lnet-' + name, 'test_' + name + '.c',
            link_with: lnet_rig,
            link_args: name == 'index' ? '-Wl,--wrap=rte_hash_lookup_data' : [],
            dependencies: name == 'recorded' ? recording_dep : test_common,
        ),
        env: test_env, suite: suite, timeout: 300)
endforeach
