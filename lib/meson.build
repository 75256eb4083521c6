# SPDX-License-Identifier: BSD-3-Clause
subdir('common')
subdir('eal')
subdir('wire')
subdir('config')
subdir('capture')
subdir('mailbox')
subdir('queue')
subdir('connd')
subdir('port')
subdir('lnet')
subdir('rpc')
subdir('router')

# Tests link this, and so reach the internals of the code that ships.
o2pmd_static = static_library('o2pmd-internal', lib_sources,
    # The compiler's own pairing of neighbouring stores costs the data path more than it saves.
    c_args: [lib_cflags, '-fno-semantic-interposition', '-fno-tree-slp-vectorize'],
    include_directories: internal_includes,
    dependencies: lib_deps,
    pic: true,
)
o2pmd_internal = declare_dependency(
    link_with: o2pmd_static,
    include_directories: internal_includes,
    compile_args: lib_cflags,
    dependencies: lib_deps,
)

# Applications see the public headers alone.
o2pmd_dep = declare_dependency(
    link_with: o2pmd_static,
    include_directories: public_includes,
    dependencies: lib_deps,
)

# What is installed: the same objects, with every name but o2_* made local.
version_map = meson.current_source_dir() / 'version.map'
o2pmd_shared = shared_library('o2pmd',
    link_whole: o2pmd_static,
    dependencies: lib_deps,
    link_args: '-Wl,--version-script=' + version_map,
    link_depends: version_map,
    version: meson.project_version(),
    install: installing,
)
o2pmd_sealed = custom_target('libo2pmd.a',
    input: o2pmd_static,
    output: 'libo2pmd.a',
    command: [
        seal_archive, '@INPUT@', '@OUTPUT@', find_program('objcopy'), find_program('ar'),
        cc.cmd_array(), seal_args,
    ],
    install: installing,
    install_dir: get_option('libdir'),
)

# What dependency('o2pmd') gives to a project that has this one as a subproject.
meson.override_dependency('o2pmd', declare_dependency(
    link_with: get_option('default_library') == 'static' ? o2pmd_sealed : o2pmd_shared,
    include_directories: public_includes,
    dependencies: get_option('default_library') == 'static' ? lib_deps : [],
))

if not installing
    subdir_done()
endif
install_subdir('include', install_dir: get_option('includedir') / 'o2pmd', strip_directory: true)

# Plain flags, not Requires.private: that would make every user install each dependency's headers,
# and would link all of DPDK's hundreds of libraries into a static program.
pkg_config = find_program('pkg-config')
system_libs = []
foreach dep: lib_deps
    if dep.type_name() == 'pkgconfig'
        system_libs += run_command(pkg_config, '--libs', dep.name(), check: true).stdout().split()
    endif
endforeach
system_libs += ['-pthread', '-lm']
import('pkgconfig').generate(
    name: 'o2pmd',
    description: 'LNet messaging over RDMA from userspace',
    subdirs: 'o2pmd',
    libraries: ['-L${libdir}', '-lo2pmd'],
    libraries_private: [dpdk_link_args, system_libs],
    # For a program that holds a static DPDK: to load the shared one as well would abort it.
    unescaped_variables: {
        'libs_without_dpdk': ' '.join(['-L${libdir}', '-l:libo2pmd.a'] + system_libs),
    },
)
