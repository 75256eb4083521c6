# SPDX-License-Identifier: BSD-3-Clause
# A test names its tier in `suite:`, and every program that it runs in `depends:`, since the
# sanitizer builds make nothing else. See doc/contributing.md.

# For `env:`. Scripts find programs under O2_BUILD, and import from tests/common.
test_env = {
    'O2_BUILD': meson.project_build_root(),
    'O2_SOURCE': meson.project_source_root(),
    'PYTHONPATH': meson.current_source_dir() / 'common',
    'PYTHONDONTWRITEBYTECODE': '1',
}
# Meson has malloc() fill every block, and so touch all of a node's sparse tables. Tests that open
# thousands of nodes take this instead, and run thirty times as fast.
many_nodes_env = test_env + {'MALLOC_PERTURB_': '0'}
python = find_program('python3')

subdir('common')
subdir('unit')
subdir('mlx5-model')
subdir('driver')
subdir('faults')
subdir('e2e')
subdir('mlx5')
subdir('spdk')
subdir('lnet')
subdir('rpc')
subdir('router')
subdir('fuzz')
subdir('shm')
subdir('soak')
subdir('guest')
subdir('card')
subdir('ctl')
subdir('testpmd')
subdir('bench')
subdir('bench/instructions')
subdir('sim')

# Here, so that it is built as tests/o2-sim.
o2_sim = executable('o2-sim', sim_main, link_with: sim_world, dependencies: o2pmd_internal)
sim_runs = get_option('b_sanitize') == 'none' ? 1000 : 150
foreach first : [1, 1 + sim_runs]
    test('sim-seeds-from-@0@'.format(first), o2_sim,
        args: ['--quiet', '--seed', first.to_string(), '--runs', sim_runs.to_string()],
        suite: 'sim',
        timeout: 300,
    )
endforeach
# These seeds once found faults. A seed's run changes with the code, so doc/simulator.md names the
# scenarios that hold those faults fixed.
foreach seed : ['9906', '25277', '45593', '45916', '53024', '56004', '98676']
    test('sim-seed-' + seed, o2_sim, args: ['--quiet', '--seed', seed], suite: 'sim')
endforeach
test('sim-100000-seeds', o2_sim, args: ['--quiet', '--seed', '1', '--runs', '100000'],
    suite: 'long', timeout: 7200)
subdir('packaging')
subdir('compat')
subdir('harness')
subdir('trace')
subdir('docs')
subdir('interop')
