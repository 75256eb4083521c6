# SPDX-License-Identifier: BSD-3-Clause
dial_together = executable('dial-together', 'dial_together.c', dependencies: o2pmd_dep)

test('interop', find_program('run'), env: test_env, depends: [dial_together, testpmd, o2ctl, rpc_soak],
    suite: 'interop', timeout: 2000)
