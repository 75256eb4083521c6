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
python = find_program('python3')

subdir('common')
subdir('unit')
subdir('mlx5-model')
subdir('driver')
subdir('mlx5')
subdir('faults')
subdir('e2e')
subdir('fuzz')
subdir('shm')
subdir('guest')
subdir('ctl')
subdir('lnet')
subdir('bench/instructions')
subdir('soak')
