# SPDX-License-Identifier: BSD-3-Clause
lib_sources += files(
    'layer.c', 'match.c', 'message.c', 'op.c', 'ping.c', 'ping_data.c', 'portal.c', 'rails.c',
    'route.c', 'timer.c',
    'selftest/batch.c', 'selftest/bulk.c', 'selftest/call.c', 'selftest/load.c',
    'selftest/load_steps.c', 'selftest/node.c', 'selftest/rpc.c', 'selftest/server.c',
    'selftest/session.c', 'selftest/stream.c',
)
