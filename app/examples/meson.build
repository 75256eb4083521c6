# SPDX-License-Identifier: BSD-3-Clause
# The examples link the shared library, and so can use nothing but what is installed.
as_installed = declare_dependency(link_with: o2pmd_shared, include_directories: public_includes)

gpu_memory = executable('gpu-memory', 'gpu_memory.c', dependencies: as_installed)
install_data('gpu_memory.c', install_dir: get_option('datadir') / 'doc/o2pmd/examples')

hello = executable('hello', 'hello.c', dependencies: as_installed)
blockstore = []
foreach side: ['client', 'server']
    blockstore += executable('blockstore-' + side, 'blockstore' / side + '.c', 'blockstore/node.c',
        dependencies: [as_installed, dpdk, threads])
endforeach

install_data('hello.c', install_dir: get_option('datadir') / 'doc/o2pmd/examples')
install_subdir('blockstore', install_dir: get_option('datadir') / 'doc/o2pmd/examples')
