# SPDX-License-Identifier: BSD-3-Clause
# Verified calls over two Soft-RoCE devices, while one loses its link and then is deleted. No call
# may fail or run twice, and the rail must carry traffic again each time that it returns.
set -euo pipefail
cd "$(mktemp -d)"
pids=()

clean_up() {
	local status=$?
	set +e
	[ "$status" = 0 ] || tail -n 20 ./*.log
	kill -KILL "${pids[@]}" 2>/dev/null
	wait
	rdma link delete rxe1
	ip link delete d1
	exit "$status"
}
trap clean_up EXIT

eventually() {
	local end=$((SECONDS + 90))
	until "$@"; do
		((SECONDS < end)) || { echo "still not so after 90 s: $*" && return 1; }
		sleep 0.2
	done
}

packets() {
	cat "/sys/class/infiniband/$1/ports/1/hw_counters/sent_pkts"
}

has_sent() {
	(($(packets "$1") > $2))
}

# carries_calls DEVICE: it sends far more packets than pings and handshakes could explain.
carries_calls() {
	eventually has_sent "$1" $(($(packets "$1") + 1000))
}

start() {
	"$O2_BUILD/app/o2-testpmd" --no-huge -m 192 -- --driver verbs --json --set peer_credits=16 \
		"${@:2}" >"$1.json" 2>"$1.log" &
	pids+=($!)
}

ip link add d1 up mtu 9000 type dummy
ip address add 198.51.100.1/24 dev d1
ip address add 198.51.100.2/24 dev d1
rdma link add rxe1 type rxe netdev d1

start server --nid 192.0.2.1@o2ib,198.51.100.1@o2ib1
eventually grep -q '"ready"' server.json
start client --nid 192.0.2.2@o2ib,198.51.100.2@o2ib1 --peer 192.0.2.1@o2ib --op call-write \
	--size 16k --window 4 --verify --duration 280
carries_calls rxe0
carries_calls rxe1

ip link set d1 carrier off
carries_calls rxe0
ip link set d1 carrier on
carries_calls rxe1

rdma link delete rxe1
carries_calls rxe0
rdma link add rxe1 type rxe netdev d1
carries_calls rxe1

# A sender that is interrupted reports what it has done, and its exit status says so.
kill -INT "${pids[1]}"
wait "${pids[1]}" || true
kill -INT "${pids[0]}"
wait "${pids[0]}"
pids=()
jq -c 'select(.event == "result") | {sent, completed, delivered, failed, latency_us, rails}' client.json
jq -se 'map(select(.event == "result")) | length == 1 and all(.sent > 0 and .completed == .sent and
	.delivered == .sent and .failed == 0 and .corrupt == 0 and all(.rails[]; .state == "up"))' \
	client.json
