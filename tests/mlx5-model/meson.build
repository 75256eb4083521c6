# SPDX-License-Identifier: BSD-3-Clause
# Sets mlx5_model: a test in suite "mlx5" runs `mlx5_model_run` with `env: mlx5_model_env` and
# `depends: mlx5_model`. The list is empty where the model cannot run: it decodes x86-64 stores.
mlx5_model = []
mlx5_model_run = find_program('run')
mlx5_model_env = {'O2_BUILD': meson.project_build_root()}
mlx5_model_includes = include_directories('.')
if host_machine.cpu_family() != 'x86_64'
    subdir_done()
endif

# The model stands in for hardware, and is preloaded into programs built without a sanitizer.
uninstrumented = ['b_sanitize=none', 'b_coverage=false']
mlx5_model += executable('mlx5-model',
    files(
        'nic/cm_address.c', 'nic/cm_handshake.c', 'nic/cm_id.c', 'nic/cq.c', 'nic/doorbell.c',
        'nic/event_pipe.c', 'nic/host.c', 'nic/main.c', 'nic/mkey.c', 'nic/object.c', 'nic/qp.c',
        'nic/requester.c', 'nic/responder.c', 'nic/server.c', 'nic/sysfs.c', 'nic/uverbs.c',
    ),
    override_options: uninstrumented,
)
mlx5_model += shared_library('mlx5-model-shim',
    files('shim/files.c', 'shim/link.c', 'shim/store.c', 'shim/trap.c'),
    dependencies: [threads, cc.find_library('dl')],
    gnu_symbol_visibility: 'hidden',
    override_options: uninstrumented,
)
