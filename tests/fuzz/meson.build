# SPDX-License-Identifier: BSD-3-Clause
if not get_option('fuzz')
    subdir_done()
endif

# Each target, and its runs in the brief form. A count, not a time, makes that repeatable.
fuzz_targets = {
    'config': 3000,
    'nid': 100000,
    'o2ib': 300000,
    'pack': 200000,
    'ping': 100000,
    'selftest': 100000,
}
foreach name, runs: fuzz_targets
    target = executable('fuzz-' + name, name + '.c', dependencies: o2pmd_internal,
        link_args: '-fsanitize=fuzzer')
    test('fuzz_' + name, find_program('run'), args: [name, '-seed=1', '-runs=@0@'.format(runs)],
        env: test_env, depends: target, suite: 'fuzz', timeout: 120)
endforeach
