# SPDX-License-Identifier: BSD-3-Clause
# Without SPDK the example is not built, and these skip.
spdk_test = files('test_bdev_server.py')
test('spdk-shm', python, args: spdk_test, env: test_env, depends: [bdev_server, blockstore],
    suite: 'shm', timeout: 300)
if mlx5_model.length() > 0
    test('spdk-mlx5', mlx5_model_run, args: [python.full_path(), spdk_test], env: test_env,
        depends: [bdev_server, blockstore, mlx5_model], suite: 'mlx5', timeout: 300)
endif
