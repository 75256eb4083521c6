# SPDX-License-Identifier: BSD-3-Clause
install_data('o2pmd-setup', install_dir: get_option('bindir'), install_mode: 'rwxr-xr-x')
configure_file(
    input: 'o2pmd.service.in',
    output: 'o2pmd.service',
    configuration: {'bindir': get_option('prefix') / get_option('bindir')},
    install_dir: 'lib/systemd/system',
)
