# SPDX-License-Identifier: BSD-3-Clause
lib_sources += files(
    'call.c', 'client.c', 'exchange.c', 'fragments.c', 'latency.c', 'message.c', 'piece.c',
    'request.c', 'rpc.c', 'run.c', 'session.c', 'stats.c', 'telemetry.c', 'transfer.c',
)
