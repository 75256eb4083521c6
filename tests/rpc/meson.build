# SPDX-License-Identifier: BSD-3-Clause
rpc_workload = static_library('rpc-workload', 'workload.c', dependencies: test_common)

rpc_sim = executable('rpc-sim', 'sim.c', link_with: rpc_workload,
    dependencies: [test_common, lnet_cluster])
test('rpc-sim', rpc_sim, args: ['1', get_option('b_sanitize') == 'none' ? '5000' : '300'],
    env: many_nodes_env, suite: 'sim', timeout: 300)
test('rpc-sim-100000-seeds', rpc_sim, args: ['1', '100000'], env: many_nodes_env,
    suite: 'long', timeout: 7200)
test('rpc-sim-mutants', find_program('mutants.py'), env: many_nodes_env, depends: rpc_sim,
    suite: 'long', timeout: 1800)

rpc_soak = executable('rpc-soak', 'soak.c', link_with: rpc_workload, dependencies: test_common)
test('rpc-soak', rpc_soak, args: ['--seconds', '2'], suite: 'shm', timeout: 600)
test('rpc-soak-long', rpc_soak, args: ['--seconds', '600', '--clients', '4'], suite: 'long',
    timeout: 1500)

test_calls = executable('test-calls', 'main.c', 'pair.c', 'test_bulk.c', 'test_calls.c',
    'test_failures.c', 'test_pool.c', 'test_queues.c', dependencies: test_common)
test('rpc-shm', test_calls, args: 'shm', suite: 'shm', timeout: 300)
test('rpc-threads', test_calls, args: ['shm', 'test_threads*'], suite: ['shm', 'threads'],
    timeout: 300)
if mlx5_model.length() > 0
    test('rpc-mlx5', mlx5_model_run, args: [test_calls, 'mlx5'], kwargs: on_model)
endif
