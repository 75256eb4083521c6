# SPDX-License-Identifier: BSD-3-Clause
dial_together = executable('dial-together', 'dial_together.c', dependencies: o2pmd_dep)

test('interop', find_program('run'), env: test_env, depends: [dial_together, testpmd, o2ctl, rpc_soak],
    suite: 'interop', timeout: 2000)
foreach job: ['between-kernels', 'file-system']
    test('interop-' + job, find_program('run'), args: ['--pair', files('router' / job + '.sh')],
        env: test_env, depends: [o2_router, testpmd], suite: 'interop', timeout: 2000)
endforeach
