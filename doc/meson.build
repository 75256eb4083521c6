# SPDX-License-Identifier: BSD-3-Clause
if not installing
    subdir_done()
endif

manual = get_option('datadir') / 'doc/o2pmd'
install_subdir('.', install_dir: manual, strip_directory: true,
    exclude_directories: 'man', exclude_files: 'meson.build')
install_data('../README.md', '../LICENSE', install_dir: manual)
install_subdir('../app/examples', install_dir: manual, exclude_files: 'meson.build')
meson.add_install_script(find_program('../config/packaging/relink-manual'), manual)

# Man pages are made from each tool's --help, so that the two cannot differ.
help2man = find_program('help2man', required: false)
if not help2man.found() or not meson.can_run_host_binaries()
    subdir_done()
endif
make_page = find_program('man/make-page')
foreach name, tool: {
    'o2-router': [o2_router, 'forward LNet messages between networks'],
    'o2-testpmd': [testpmd, 'send, check and measure LNet traffic'],
    'o2ctl': [o2ctl, 'ping LNet nodes, read o2pmd processes, and check files and hosts'],
    'o2pmd-setup': [files('../config/host/o2pmd-setup'), 'prepare a host for o2pmd'],
}
    custom_target(name + '.1',
        output: name + '.1',
        command: [make_page, tool, meson.project_version()],
        capture: true,
        install: true,
        install_dir: get_option('mandir') / 'man1',
    )
endforeach
