# SPDX-License-Identifier: BSD-3-Clause
# The same program, with the data path's trace points as the build has them, and compiled in.
trace_programs = []
foreach name, flags: {'fire': [], 'fire-fp': ['-DO2_TRACE_FP']}
    trace_programs += executable(name, 'fire.c', c_args: flags, dependencies: o2pmd_internal)
endforeach
test('trace', python, args: files('test_trace.py'), env: test_env, depends: trace_programs,
    suite: 'unit', timeout: 120)
