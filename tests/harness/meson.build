# SPDX-License-Identifier: BSD-3-Clause
test('harness', python, args: files('test_harness.py'), env: test_env, suite: 'lint', timeout: 120)
test('no-cycles', python,
    args: [files('cycles.py'), meson.project_source_root(), meson.project_build_root()],
    suite: 'lint', timeout: 120)
