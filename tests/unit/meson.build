# SPDX-License-Identifier: BSD-3-Clause
foreach name: ['bounce', 'capture', 'nid', 'o2ib', 'options', 'pack', 'recording', 'stores']
    test(name,
        executable('test_' + name, 'test_' + name + '.c',
            dependencies: name in ['capture', 'recording'] ? recording_dep : test_common,
        ),
        suite: name == 'capture' ? ['unit', 'threads'] : 'unit',
    )
endforeach
test('kernel-guard', executable('test_kernel_guard', 'test_kernel_guard.c', dependencies: test_common),
    suite: 'unit')
