# SPDX-License-Identifier: BSD-3-Clause
distance = executable('distance', 'distance.c', dependencies: threads)

test('bench', python, args: files('test_run.py'), env: many_nodes_env,
    depends: [testpmd, distance], suite: ['shm', 'lengthy'], timeout: 300)
