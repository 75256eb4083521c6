# SPDX-License-Identifier: BSD-3-Clause
project('o2pmd', 'c',
    version: '0.2.0',
    license: 'BSD-3-Clause',
    meson_version: '>= 0.61',
    # Only a parent project looks at default_library. With the static library, the parent's programs
    # run once installed, though this project then installs nothing.
    default_options: [
        'c_std=c11', 'buildtype=release', 'debug=true', 'warning_level=2', 'default_library=static',
    ],
)

cc = meson.get_compiler('c')
add_project_arguments('-D_GNU_SOURCE', '-Wshadow', '-Wstrict-prototypes', '-Wmissing-prototypes',
    language: 'c')

installing = get_option('install').disable_auto_if(meson.is_subproject()).allowed()

subdir('config')

threads = dependency('threads')
public_includes = include_directories('lib/include')
internal_includes = include_directories('lib/include', 'lib', 'drivers')

# Each folder of lib/ and drivers/ adds to these.
lib_sources = []
lib_deps = [dpdk, threads]
lib_cflags = []

subdir('drivers')
subdir('lib')
subdir('app')
subdir('doc')

cmocka = dependency('cmocka', required: get_option('tests').disable_auto_if(meson.is_subproject()))
if cmocka.found()
    subdir('tests')
endif
