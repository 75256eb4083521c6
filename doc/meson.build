# SPDX-License-Identifier: BSD-3-Clause
install_subdir('.', install_dir: get_option('datadir') / 'doc/o2pmd', strip_directory: true,
    exclude_directories: 'man', exclude_files: 'meson.build')

# Man pages are made from each tool's --help, so that the two cannot differ.
help2man = find_program('help2man', required: false)
if not help2man.found() or not meson.can_run_host_binaries()
    subdir_done()
endif
make_page = find_program('man/make-page')
foreach name, tool: {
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
