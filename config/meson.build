# SPDX-License-Identifier: BSD-3-Clause
# Settings that the whole build shares.
if cc.get_id() == 'clang'
    # Unlike gcc, it asks for every member of a struct inside a designated initialiser.
    add_project_arguments('-Wno-missing-field-initializers', language: 'c')
endif
if get_option('checks')
    add_project_arguments('-DO2_CHECKS', language: 'c')
endif
if get_option('fuzz')
    add_project_arguments('-fsanitize=fuzzer-no-link', language: 'c')
endif

# Take DPDK's compiler flags, but only the libraries that we call.
libdpdk = dependency('libdpdk', version: '>= 22.11', include_type: 'system',
    not_found_message: 'o2pmd needs DPDK 22.11 or later: see doc/install.md')
dpdk_libraries = ['eal', 'ring', 'mempool', 'hash', 'telemetry']
if libdpdk.version().version_compare('>= 23.11')
    dpdk_libraries += 'log'
endif
dpdk_libdir = libdpdk.get_variable(pkgconfig: 'libdir')
dpdk_link_args = ['-L' + dpdk_libdir]
# Nothing calls the mempool driver by name: it registers itself when it is loaded.
dpdk_link_args += '-Wl,--push-state,--no-as-needed,--whole-archive,-lrte_mempool_ring,--pop-state'
foreach name: dpdk_libraries
    dpdk_link_args += '-lrte_' + name
endforeach
# DPDK's libraries need each other, and carry no run path.
if not cc.links('int main(void) { return 0; }', name: 'DPDK',
        args: ['-Wl,--no-as-needed', dpdk_link_args])
    error('cannot link the DPDK in', dpdk_libdir + ': add that folder to LD_LIBRARY_PATH')
endif
dpdk_args = []
if get_option('b_sanitize') == 'thread'
    dpdk_args += ['-include', meson.current_source_dir() / 'tsan.h']
endif
# Later versions of DPDK call more intrinsics from their headers.
if get_option('lean_intrinsics') and libdpdk.version().version_compare('< 23')
    dpdk_args += '-isystem' + meson.current_source_dir() / 'intrinsics'
endif
dpdk = declare_dependency(
    compile_args: dpdk_args,
    dependencies: libdpdk.partial_dependency(compile_args: true, includes: true),
    link_args: dpdk_link_args,
)

seal_archive = find_program('packaging/seal-archive')
seal_args = []
if get_option('b_lto')
    seal_args += ['-flto', cc.get_supported_link_arguments('-flinker-output=nolto-rel')]
endif

if not installing
    subdir_done()
endif
subdir('host')
install_subdir('samples', install_dir: get_option('datadir') / 'o2pmd')
foreach tool: ['o2-router', 'o2-testpmd', 'o2ctl']
    install_data('packaging/completion.bash', rename: tool,
        install_dir: get_option('datadir') / 'bash-completion/completions')
endforeach
