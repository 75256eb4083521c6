# SPDX-License-Identifier: BSD-3-Clause
if mlx5_model.length() == 0
    subdir_done()
endif

test('mlx5-driver', mlx5_model_run, kwargs: on_model,
    args: executable('test_mlx5', 'test_mlx5.c', dependencies: driver_rig))

# The data path takes only macros from DPDK, so the host's headers serve for arm64 too.
portable_flags = ['-std=c11', '-D_GNU_SOURCE']
portable_flags += run_command(pkg_config, '--cflags-only-I', 'libdpdk', check: true).stdout().split()
foreach folder: ['lib', 'lib/include', 'drivers']
    portable_flags += '-I' + meson.project_source_root() / folder
endforeach
test('mlx5-barriers', find_program('test_barriers.py'), args: portable_flags, suite: 'mlx5',
    timeout: 120)
