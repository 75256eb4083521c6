# SPDX-License-Identifier: BSD-3-Clause
subdir('common')
subdir('wire')

# Tests link this, and so reach the internals of the code that ships.
o2pmd_static = static_library('o2pmd', lib_sources,
    c_args: lib_cflags,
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
