# SPDX-License-Identifier: BSD-3-Clause
lnet_rig = static_library('lnet-rig', 'rig.c', dependencies: test_common)

# Whole nodes on the simulated network. The tests of calls and of the router use it too.
lnet_cluster = declare_dependency(
    link_with: static_library('lnet-cluster', 'cluster.c', 'traffic.c', sim_driver_sources,
        dependencies: test_common),
    dependencies: test_common,
)

foreach name, suite: {
    'formats': 'unit',
    'index': 'unit',
    'load': 'shm',
    'node': 'shm',
    'peers': 'shm',
    'portals': 'shm',
    'rails': ['shm', 'threads'],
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

foreach name: ['discovery', 'entries', 'health', 'selection']
    test('rails-' + name,
        executable('test-rails-' + name, 'test_' + name + '.c', dependencies: lnet_cluster),
        suite: 'sim', timeout: 300)
endforeach

rail_sim = executable('o2-rail-sim', 'rail_sim.c', dependencies: lnet_cluster)
test('rails-seeds', rail_sim, args: ['--runs', get_option('b_sanitize') == 'none' ? '5000' : '300'],
    env: many_nodes_env, suite: 'sim', timeout: 300)
test('rails-seeds-long', rail_sim, args: ['--runs', '100000'], env: many_nodes_env,
    suite: 'long', timeout: 3600)

if cc.has_header('valgrind/callgrind.h')
    count_node = executable('count-node', 'count_node.c', dependencies: test_common)
    # Counts do not depend on the machine's load, but they do on how the code was compiled.
    if (cc.get_id() == 'gcc' and get_option('optimization') == '3' and
        get_option('b_sanitize') == 'none' and not get_option('b_coverage') and
        not get_option('checks'))
        test('lnet-instructions', find_program('count-instructions'), args: count_node,
            env: test_env, suite: 'shm', timeout: 600)
    endif
endif
