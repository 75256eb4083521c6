# SPDX-License-Identifier: BSD-3-Clause
# One end-to-end suite for every driver. tests/guest runs it on Soft-RoCE.
test_e2e = executable('test_e2e',
    files('main.c', 'pair.c', 'test_bursts.c', 'test_failures.c', 'test_misuse.c',
        'test_receiving.c', 'test_threads.c', 'test_transfers.c'),
    dependencies: test_common,
)

e2e_nids = ['192.0.2.1@o2ib', '192.0.2.2@o2ib']
e2e_on_shm = ['shm', e2e_nids[0], 'shm', e2e_nids[1]]
test('e2e-shm', test_e2e, args: e2e_on_shm, suite: 'shm', timeout: 300)
test('e2e-threads', test_e2e, args: [e2e_on_shm, 'test_threads*'], suite: ['shm', 'threads'],
    timeout: 300)
if mlx5_model.length() > 0
    foreach run: [['verbs', 'verbs', '0'], ['mlx5', 'mlx5', '0'], ['mlx5', 'verbs', '0'],
        ['verbs', 'verbs', '4096'], ['mlx5', 'mlx5', '4096'], ['verbs', 'mlx5', '4096']]
        test('e2e-@0@-@1@-srq-@2@'.format(run[0], run[1], run[2]), mlx5_model_run,
            args: [test_e2e, run[0], e2e_nids[0], run[1], e2e_nids[1]],
            kwargs: on_model + {'env': mlx5_model_env + {'O2_E2E_SRQ': run[2]}})
    endforeach
endif
