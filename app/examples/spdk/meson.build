# SPDX-License-Identifier: BSD-3-Clause
# Built only if pkg-config finds SPDK, which must use the same shared DPDK as o2pmd.
bdev_server = []
spdk = dependency('spdk_event', required: false, method: 'pkg-config', include_type: 'system')
if not spdk.found()
    subdir_done()
endif

spdk_libs = run_command(pkg_config, '--libs', 'spdk_event', 'spdk_event_bdev', 'spdk_env_dpdk',
    env: {'PKG_CONFIG_PATH': ':'.join(get_option('pkg_config_path'))}, check: true).stdout().split()
bdev_server = executable('bdev-server', 'bdev_server.c',
    dependencies: [as_installed, spdk.partial_dependency(compile_args: true, includes: true)],
    # Nothing calls SPDK's subsystems and bdev modules by name: they register when they are loaded.
    link_args: '-Wl,--push-state,--no-as-needed,@0@,--pop-state'.format(','.join(spdk_libs)),
    build_rpath: spdk_libs[0].startswith('-L') ? spdk_libs[0].substring(2) : '',
    override_options: 'c_std=gnu11',
)
