# SPDX-License-Identifier: BSD-3-Clause

subdir('common')

subdir('ctl')
o2ctl = executable('o2ctl', ctl_sources,
    dependencies: [
        app_common,
        dependency('libibverbs'),
        dependency('librdmacm'),
        dependency('yaml-0.1'),
    ],
    install: installing,
)

subdir('testpmd')
testpmd = executable('o2-testpmd', testpmd_sources,
    dependencies: testpmd_deps,
    install: installing,
)
o2_router = executable('o2-router', 'router/main.c', dependencies: app_common, install: installing)
subdir('examples')
