# SPDX-License-Identifier: BSD-3-Clause
# Each target, and its runs in the brief form. A count, not a time, keeps the work the same.
fuzz_targets = {
    'calls': 200,
    'config': 1500,
    'hosts': 3000,
    'lists': 1500,
    'modprobe': 1000,
    'nid': 50000,
    'o2ib': 200000,
    'pack': 100000,
    'ping': 50000,
    'port': 500,
    'private_data': 200,
    'route_file': 1000,
    'router': 60,
    'selftest': 50000,
}

fuzz_rig = static_library('fuzz-rig', 'conf_checks.c', 'raw_peer.c', 'rig.c', sim_driver_sources,
    dependencies: test_common, build_by_default: false)
foreach name, runs: fuzz_targets
    # Other builds define it too, so that clang-tidy finds its flags.
    target = executable('fuzz-' + name, name + '.c', '../ctl/resolver.c', link_with: fuzz_rig,
        dependencies: {'calls': lnet_cluster, 'router': router_site}.get(name, test_common),
        link_args: ['-fsanitize=fuzzer', '-Wl,--wrap=getaddrinfo,--wrap=freeaddrinfo'],
        build_by_default: get_option('fuzz'))
    if get_option('fuzz')
        test('fuzz_' + name, find_program('run'), env: test_env, depends: target, suite: 'fuzz',
            args: [name, '-seed=1', '-runs=@0@'.format(runs)], timeout: 120)
    endif
endforeach
