# SPDX-License-Identifier: BSD-3-Clause
# A test runs on the model as test(NAME, mlx5_model_run, args: PROGRAM, kwargs: on_model), if
# mlx5_model is not empty. It is without the mlx5 driver, and off x86-64, whose stores it decodes.
# on_harsh_model gives the harsh mode.
mlx5_model = []
mlx5_model_run = find_program('run')
mlx5_model_env = {'O2_BUILD': meson.project_build_root()}
mlx5_model_includes = include_directories('.')
if host_machine.cpu_family() != 'x86_64' or not libmlx5.found()
    subdir_done()
endif

# The model stands in for hardware, and is preloaded into programs built without a sanitizer.
uninstrumented = ['b_sanitize=none', 'b_coverage=false']
mlx5_model += executable('mlx5-model',
    files(
        'nic/cm_address.c', 'nic/cm_handshake.c', 'nic/cm_id.c', 'nic/cq.c', 'nic/doorbell.c',
        'nic/event_pipe.c', 'nic/harsh.c', 'nic/host.c', 'nic/main.c', 'nic/mkey.c', 'nic/object.c',
        'nic/qp.c', 'nic/requester.c', 'nic/responder.c', 'nic/server.c', 'nic/sysfs.c',
        'nic/uverbs.c', 'nic/wqe.c',
    ),
    override_options: uninstrumented,
)
mlx5_model += shared_library('mlx5-model-shim',
    files('shim/files.c', 'shim/inet.c', 'shim/link.c', 'shim/store.c', 'shim/trap.c'),
    dependencies: [threads, cc.find_library('dl')],
    gnu_symbol_visibility: 'hidden',
    override_options: uninstrumented,
)

rdma_libraries = [dependency('libibverbs'), dependency('librdmacm'), dependency('libmlx5')]
verbs_rig = declare_dependency(sources: files('selftest/rig.c'), dependencies: rdma_libraries,
    include_directories: ['.', 'selftest'])
on_model = {'suite': 'mlx5', 'env': mlx5_model_env, 'depends': mlx5_model, 'timeout': 120}
on_harsh_model = on_model + {'env': mlx5_model_env + {'MLX5_MODEL_HARSH': '1'}}

test('model', mlx5_model_run, kwargs: on_model,
    args: executable('test_model', 'selftest/test_model.c',
        dependencies: [verbs_rig, cmocka, threads]))
test_transport = executable('test_transport', 'selftest/test_transport.c',
    dependencies: [verbs_rig, cmocka])
test('model-transport', mlx5_model_run, kwargs: on_model, args: test_transport)
test('model-transport-harsh', mlx5_model_run, kwargs: on_harsh_model, args: test_transport)
test('model-planted-bugs', find_program('selftest/test_planted.sh'), kwargs: on_model,
    args: executable('plant', 'selftest/plant.c', dependencies: verbs_rig))
test('model-sockets', mlx5_model_run, kwargs: on_model, args: files('selftest/test_sockets.py'))
test('model-rping-perftest', mlx5_model_run, kwargs: on_model,
    args: files('selftest/test_tools.sh'))
