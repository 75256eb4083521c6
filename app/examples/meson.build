# SPDX-License-Identifier: BSD-3-Clause
# The examples link the shared library, and so can use nothing but what is installed.
as_installed = declare_dependency(link_with: o2pmd_shared, include_directories: public_includes)

gpu_memory = executable('gpu-memory', 'gpu_memory.c', dependencies: as_installed)

hello = executable('hello', 'hello.c', dependencies: as_installed)
objects = []
blockstore = []
foreach side: ['client', 'server']
    objects += executable('objects-' + side, 'objects' / side + '.c', dependencies: as_installed)
    blockstore += executable('blockstore-' + side, 'blockstore' / side + '.c', 'blockstore/node.c',
        dependencies: [as_installed, dpdk])
endforeach

subdir('spdk')
