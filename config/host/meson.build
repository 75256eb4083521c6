# SPDX-License-Identifier: BSD-3-Clause
install_data('o2pmd-setup', install_dir: get_option('bindir'), install_mode: 'rwxr-xr-x')
foreach unit: ['o2pmd.service', 'o2-router.service']
    configure_file(
        input: unit + '.in',
        output: unit,
        configuration: {'bindir': get_option('prefix') / get_option('bindir')},
        install_dir: 'lib/systemd/system',
    )
endforeach
