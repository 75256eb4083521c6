# SPDX-License-Identifier: BSD-3-Clause
sim_world = static_library('sim-world', sim_driver_sources,
    files('app.c', 'audit.c', 'bell.c', 'buffer.c', 'cast.c', 'faults.c', 'kernel.c', 'kernel_cm.c',
        'kernel_receive.c', 'kernel_send.c', 'ledger.c', 'node.c', 'run.c', 'scale.c',
        'scenario.c', 'world.c'),
    dependencies: test_common,
)
sim_main = files('main.c')

preemption_points = '-Wl,--wrap=payload_check,--wrap=outbox_flush,--wrap=forward_settlement'
foreach name : ['redial', 'race', 'depth', 'events', 'teardown', 'client_stop', 'credits',
    'bad_input', 'deadlines', 'relay', 'packs', 'limits', 'simulator']
    test('sim-' + name,
        executable('test_' + name, 'test_' + name + '.c',
            link_with: sim_world,
            link_args: name == 'client_stop' ? preemption_points : [],
            dependencies: test_common,
        ),
        suite: 'sim',
        timeout: 120,
    )
endforeach
