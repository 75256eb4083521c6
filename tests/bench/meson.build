# SPDX-License-Identifier: BSD-3-Clause
distance = executable('distance', 'distance.c', dependencies: threads)

# Meson would have malloc() fill each block, which makes 64 ports touch all their sparse tables.
test('bench', python, args: files('test_run.py'), env: test_env + {'MALLOC_PERTURB_': '0'},
    depends: [testpmd, distance], suite: 'shm', timeout: 300)
