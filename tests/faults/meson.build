# SPDX-License-Identifier: BSD-3-Clause
# Whole ports under faults. Only test_peers runs outside the guest.
node_rig = declare_dependency(
    link_with: static_library('node-rig', 'node.c', 'usage.c', dependencies: driver_rig),
    dependencies: driver_rig,
)
test_peers = executable('test_peers',
    files('raw.c', 'test_bad_conduct.c', 'test_bad_messages.c', 'test_numa.c', 'test_one_nid.c',
        'test_peers.c'),
    dependencies: node_rig,
)
fault_programs = [
    test_peers,
    executable('server', 'server.c', dependencies: node_rig),
    executable('test_cable', 'test_cable.c', dependencies: node_rig),
    executable('test_healing', 'test_healing.c', dependencies: [node_rig, stingy_device]),
    executable('test_links', 'test_links.c', dependencies: node_rig),
    executable('test_rtu', 'test_rtu.c', dependencies: node_rig),
]

test('bad-peers-shm', test_peers, args: 'shm', suite: 'shm', timeout: 300)
if mlx5_model.length() > 0
    test('bad-peers-model', mlx5_model_run, kwargs: on_model, args: [test_peers, 'auto'])
endif
