# SPDX-License-Identifier: BSD-3-Clause
lib_sources += files(
    'create.c', 'dest.c', 'discovery.c', 'gateway.c', 'health.c', 'learn.c', 'loop.c', 'match.c',
    'message.c', 'ni.c', 'op.c', 'paths.c', 'peer.c', 'ping.c', 'ping_data.c', 'portal.c',
    'ports.c', 'preference.c', 'rail.c', 'recovery.c', 'route.c', 'send.c', 'service.c', 'step.c',
    'telemetry.c', 'timer.c',
    'selftest/batch.c', 'selftest/bulk.c', 'selftest/call.c', 'selftest/load.c',
    'selftest/load_steps.c', 'selftest/node.c', 'selftest/rpc.c', 'selftest/server.c',
    'selftest/session.c', 'selftest/stream.c',
)
