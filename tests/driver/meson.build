# SPDX-License-Identifier: BSD-3-Clause
# One contract suite for every driver. tests/guest runs it on Soft-RoCE.
driver_rig = declare_dependency(
    link_with: static_library('driver-rig', 'end.c', 'fixture.c', 'logs.c', dependencies: test_common),
    dependencies: test_common,
)
test_contract = executable('test_contract',
    files('main.c', 'test_closing.c', 'test_connections.c', 'test_keys.c', 'test_messages.c'),
    dependencies: driver_rig,
)

stingy_wraps = []
foreach function: ['ibv_create_qp', 'ibv_free_device_list', 'ibv_get_device_list', 'ibv_modify_qp',
    'ibv_open_device', 'ibv_query_device', 'ibv_reg_mr_iova2', 'rdma_init_qp_attr']
    stingy_wraps += '-Wl,--wrap=' + function
endforeach
stingy_device = declare_dependency(sources: files('stingy.c'), link_args: stingy_wraps)
test_verbs = executable('test_verbs', 'test_verbs.c', dependencies: [driver_rig, stingy_device])
test_providers = executable('test_providers', 'test_providers.c',
    dependencies: [driver_rig, stingy_device])
test_host = executable('test_host', 'test_host.c', dependencies: driver_rig)

test('contract-shm', test_contract, args: ['shm', '10.0.0.1', 'shm', '10.0.0.2'], suite: 'shm',
    timeout: 120)
if mlx5_model.length() > 0
    test('verbs-stingy', mlx5_model_run, kwargs: on_model, args: test_verbs)
    test('verbs-providers', mlx5_model_run, kwargs: on_model, args: test_providers)
    test('contract-verbs', mlx5_model_run, kwargs: on_model,
        args: [test_contract, 'verbs', '10.0.0.1', 'verbs', '10.0.0.2'])
    foreach pair: [['mlx5', 'mlx5'], ['mlx5', 'verbs'], ['verbs', 'mlx5']]
        test('contract-@0@-@1@'.format(pair[0], pair[1]), mlx5_model_run, kwargs: on_model,
            args: [test_contract, pair[0], '10.0.0.1', pair[1], '10.0.0.2'])
    endforeach
endif
