# SPDX-License-Identifier: BSD-3-Clause
if mlx5_model.length() == 0 or not cc.has_header('valgrind/callgrind.h')
    subdir_done()
endif

subjects = {
    'libmlx5': [files('libmlx5.c'), verbs_rig],
    'driver': [files('driver.c'), o2pmd_internal],
    'calls': [files('calls.c', 'ports.c'), o2pmd_dep],
    'paths': [files('paths.c', 'ports.c'), o2pmd_dep],
    'router': [files('router.c', 'ports.c'), o2pmd_dep],
    'library': [files('library.c', 'ports.c'), o2pmd_dep],
}
ucx = dependency('ucx-uct', required: false, include_type: 'system')
if ucx.found()
    subjects += {'ucx': [files('ucx.c'), ucx]}
endif

count_programs = [executable('idle_peers', 'idle_peers.c', 'ports.c', dependencies: o2pmd_dep)]
foreach name, subject: subjects
    count_programs += executable('count_' + name, 'count.c', subject[0],
        include_directories: mlx5_model_includes,
        dependencies: subject[1],
    )
endforeach

# Counts do not depend on the machine's load, but they do on how the code was compiled.
if (cc.get_id() == 'gcc' and get_option('optimization') == '3' and
    get_option('b_sanitize') == 'none' and
    not get_option('b_coverage') and not get_option('checks'))
    test('instruction-counts', find_program('run'),
        args: ['--check', '--only', 'driver', '--only', 'library', '--only', 'paths',
            '--only', 'calls'],
        env: test_env,
        depends: [mlx5_model, count_programs],
        suite: 'mlx5',
        timeout: 300,
    )
    test('instruction-counts-router', find_program('run'), args: ['--check', '--only', 'router'],
        env: test_env, depends: [mlx5_model, count_programs], suite: 'mlx5', timeout: 300)
endif
