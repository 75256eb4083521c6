# SPDX-License-Identifier: BSD-3-Clause
# Calls on real verbs: the suite, then sixteen client processes that share one address.
set -e
"$O2_BUILD/tests/rpc/test-calls" verbs
options="driver=verbs hugepages=off memory_mb=64 peer_credits=16 ntx=1024 max_peers=32 windows=64"
exec "$O2_BUILD/tests/rpc/rpc-soak" --calm --clients 16 --seconds 1 --bulk 100000 \
	--server "nid=192.0.2.1@o2ib $options" --client "nid=192.0.2.2@o2ib $options"
