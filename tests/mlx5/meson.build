# SPDX-License-Identifier: BSD-3-Clause
if mlx5_model.length() == 0
    subdir_done()
endif

test_mlx5 = executable('test_mlx5', 'test_mlx5.c', dependencies: driver_rig)
test('mlx5-driver', mlx5_model_run, kwargs: on_model, args: test_mlx5)
test('mlx5-port', mlx5_model_run, kwargs: on_model,
    args: executable('test_port', 'test_port.c', '../e2e/pair.c', dependencies: test_common))
test('mlx5-early-reuse', find_program('test_early_reuse.sh'), kwargs: on_model,
    args: executable('early_reuse', 'early_reuse.c', dependencies: driver_rig))

test_device_memory = executable('test_device_memory', 'test_device_memory.c', 'stand_in_gpu.c',
    '../e2e/pair.c', dependencies: test_common)
test('device-memory-verbs', mlx5_model_run, kwargs: on_model, args: [test_device_memory, 'verbs'])
test('device-memory-mlx5', mlx5_model_run, kwargs: on_harsh_model,
    args: [test_device_memory, 'mlx5'])
test('device-memory-calls', mlx5_model_run, kwargs: on_harsh_model,
    args: executable('test_device_calls', 'test_device_calls.c', 'stand_in_gpu.c', '../rpc/pair.c',
        dependencies: test_common))
test('gpu-example', mlx5_model_run, kwargs: on_model,
    args: [files('test_gpu_example.sh'), gpu_memory])

# The harsh mode: seed 1 by default, and more seeds in the suite "long".
harsh_runs = {
    'driver': [test_mlx5],
    'contract': [test_contract, 'mlx5', '10.0.0.1', 'mlx5', '10.0.0.2'],
    'e2e': [test_e2e, 'mlx5', e2e_nids[0], 'verbs', e2e_nids[1]],
}
foreach name, command: harsh_runs
    test('harsh-' + name, mlx5_model_run, kwargs: on_harsh_model, args: command)
    foreach seed: range(2, 12)
        test('harsh-@0@-seed-@1@'.format(name, seed), mlx5_model_run, args: command,
            kwargs: on_model + {'suite': 'long',
                'env': mlx5_model_env + {'MLX5_MODEL_HARSH': seed.to_string()}})
    endforeach
endforeach

# The data path takes only macros from DPDK, so the host's headers serve for arm64 too.
portable_flags = ['-std=c11', '-D_GNU_SOURCE']
portable_flags += run_command(pkg_config, '--cflags-only-I', 'libdpdk', check: true).stdout().split()
foreach folder: ['lib', 'lib/include', 'drivers']
    portable_flags += '-I' + meson.project_source_root() / folder
endforeach
test('mlx5-barriers', find_program('test_barriers.py'), args: portable_flags, suite: 'mlx5',
    timeout: 120)
