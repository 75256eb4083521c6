# SPDX-License-Identifier: BSD-3-Clause
# Routers on the simulated network. The fuzz target "router" uses them too.
router_site = declare_dependency(
    link_with: static_library('router-site', 'scripted.c', 'site.c', 'story.c',
        dependencies: lnet_cluster),
    dependencies: lnet_cluster,
)

foreach name: ['forward', 'pressure', 'status']
    test('router-' + name,
        executable('test-router-' + name, 'test_' + name + '.c', 'scenario.c',
            dependencies: router_site),
        suite: 'sim', timeout: 300)
endforeach

router_random = executable('test-router-random', 'test_random.c', dependencies: router_site)
test('router-seeds', router_random, args: ['1', get_option('b_sanitize') == 'none' ? '150' : '30'],
    env: many_nodes_env, suite: 'sim', timeout: 300)
test('router-seeds-long', router_random, args: ['1', '20000'], env: many_nodes_env,
    suite: 'long', timeout: 3600)

router_scale = executable('test-router-scale', 'test_scale.c', dependencies: router_site)
test('router-scale', router_scale, args: ['300', '10', '3'], env: many_nodes_env,
    suite: 'sim', timeout: 300)
test('router-scale-long', router_scale, args: ['10000', '100', '8'], env: many_nodes_env,
    suite: 'long', timeout: 3600)

# Real processes, on shm.
router_programs = [o2_router, testpmd, o2ctl]
test('router-program', python, args: files('test_program.py'), env: test_env,
    depends: router_programs, suite: ['shm', 'lengthy'], timeout: 600)
test('router-threads', python, env: test_env, depends: router_programs, suite: 'threads',
    args: [files('test_program.py'), 'Traffic.test_every_size_across_lcores'], timeout: 600)
test('router-soak', python, args: [files('soak.py'), '3', '1'], env: test_env,
    depends: router_programs, suite: 'shm', timeout: 600)
test('router-soak-long', python, args: [files('soak.py'), '600'], env: test_env,
    depends: router_programs, suite: 'long', timeout: 1800)
