# SPDX-License-Identifier: BSD-3-Clause
foreach name : ['endpoints', 'messages', 'bulk', 'layout', 'files']
    test('shm-' + name,
        executable('test-shm-' + name, 'test_' + name + '.c', 'node.c', dependencies: test_common),
        suite: 'shm',
        timeout: 120,
    )
endforeach
