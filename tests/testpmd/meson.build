# SPDX-License-Identifier: BSD-3-Clause
test('testpmd-parts',
    executable('test_testpmd_parts', 'test_parts.c',
        objects: testpmd.extract_objects(testpmd_pure_sources),
        dependencies: [testpmd_deps, cmocka],
    ),
    suite: 'unit',
)

test('eal', executable('test_eal', 'test_eal.c', dependencies: [o2pmd_dep, cmocka]), suite: 'unit')

tampered_args = []
foreach name: ['lnet_port', 'lnet_tx_burst', 'tx_burst', 'tx_add', 'put_reserve', 'rx_accept',
        'rpc_call_burst', 'rpc_bulk_write']
    tampered_args += '-Wl,--wrap=o2_' + name
endforeach
testpmd_tampered = executable('o2-testpmd-tampered', 'tamper.c',
    objects: testpmd.extract_all_objects(recursive: false),
    dependencies: testpmd_deps,
    link_args: tampered_args,
)

foreach name: ['start', 'traffic', 'faults', 'prompt', 'cluster', 'results', 'calls']
    test('testpmd-' + name, python, args: files('test_' + name + '.py'), env: test_env,
        depends: [testpmd, testpmd_tampered], timeout: 600,
        suite: ['shm', name in ['traffic', 'faults', 'cluster'] ? 'lengthy' : []])
endforeach

test('testpmd-browser', python, args: files('check_browser.py'), env: test_env,
    depends: testpmd, suite: 'long', timeout: 300)
test('testpmd-slow-host', python, args: files('check_slow_host.py'), env: test_env,
    depends: testpmd, suite: 'long', timeout: 900, is_parallel: false)

if mlx5_model.length() > 0
    test('testpmd-device', mlx5_model_run,
        args: [python.full_path(), files('test_device.py'), 'Device'],
        env: test_env + {'O2_DRIVER': 'mlx5'}, depends: [mlx5_model, testpmd], suite: 'mlx5',
        timeout: 300)
endif
