# SPDX-License-Identifier: BSD-3-Clause
# What the jobs share: the kernel's LNet, its lst console, o2pmd nodes, and the closing checks.
set -eEuo pipefail
shopt -s inherit_errexit
trap 'echo "FAILED at ${BASH_SOURCE[0]##*/}:$LINENO: $BASH_COMMAND" >&2' ERR

PATH=$O2_LUSTRE_DIR:$O2_BUILD/app:$PATH
KERNEL=192.0.2.1@o2ib
NODE=192.0.2.2@o2ib
EAL=(--no-huge -m 192)
export LST_SESSION=1
cd "$(mktemp -d)"
chmod a+rx .
declare -A pids=()

fail() {
	echo "$*" >&2
	return 1
}

# expect PATTERN COMMAND...: it succeeds, and its output matches.
expect() {
	local output
	output=$("${@:2}" 2>&1) || fail "${*:2} failed: $output"
	grep -Eq -- "$1" <<<"$output" || fail "no '$1' from ${*:2}: $output"
}

# refused STATUS PATTERN COMMAND...: it exits with STATUS, and its output matches.
refused() {
	local output status=0
	output=$("${@:3}" 2>&1) || status=$?
	[ "$status" = "$1" ] || fail "${*:3} exited with $status: $output"
	grep -Eq -- "$2" <<<"$output" || fail "no '$2' from ${*:3}: $output"
}

eventually() {
	local end=$((SECONDS + 60))
	until "$@" >/dev/null 2>&1; do
		((SECONDS < end)) || fail "still not so after 60 s: $*"
		sleep 0.2
	done
}

as_nobody() {
	setpriv --reuid 65534 --regid 65534 --clear-groups env HOME=/dev/shm XDG_RUNTIME_DIR=/dev/shm "$@"
}

# A further interface for the kernel, which takes the first address of each.
add_interface() {
	ip address replace "$2/24" dev d0 label "d0:$1"
}

# Lustre 2.17 begins to forward only after these two times have passed, which is 110 s by default.
routing_up() {
	local parameters=/sys/module/lnet/parameters interval timeout
	interval=$(<$parameters/alive_router_check_interval) timeout=$(<$parameters/router_ping_timeout)
	echo 1 | tee $parameters/alive_router_check_interval >$parameters/router_ping_timeout
	lnetctl set routing 1
	if dmesg | grep -q 'forwarding will be enabled'; then
		eventually sh -c "dmesg | grep -q 'forwarding enabled'"
	fi
	echo "$interval" >$parameters/alive_router_check_interval
	echo "$timeout" >$parameters/router_ping_timeout
}

# lnet_up [ko2iblnd OPTION...]: on d0, unless INTERFACES names others.
lnet_up() {
	modprobe sunrpc
	insmod "$O2_LUSTRE_DIR/libcfs.ko"
	insmod "$O2_LUSTRE_DIR/lnet.ko"
	insmod "$O2_LUSTRE_DIR/ko2iblnd.ko" "$@"
	lnetctl lnet configure
	lnetctl net add --net o2ib --if "${INTERFACES:-d0}"
}

selftest_up() {
	insmod "$O2_LUSTRE_DIR/lnet_selftest.ko" "$@"
}

lnet_down() {
	[ -d /sys/module/lnet ] || return 0
	[ ! -d /sys/module/lnet_selftest ] || rmmod lnet_selftest
	lnetctl lnet unconfigure
	rmmod "$(awk '/ko2iblnd/ { print $1; exit }' /proc/modules)" lnet libcfs
}

# The queue pair numbers of the kernel's connections to or from an address.
kernel_connections() {
	rdma resource show cm_id | awk -v peer="dst-addr ${1%@*}:" \
		'/ko2ibl/ && /state CONNECT/ && index($0, peer) { print $6 }' | sort
}

has_connections() {
	[ "$(kernel_connections "$1" | wc -l)" = "$2" ]
}

testpmd() {
	o2-testpmd "${EAL[@]}" -- --driver verbs --json "$@"
}

# start NAME OPTION...: an o2-testpmd in the background, writing NAME.json and NAME.log.
start() {
	o2-testpmd "${EAL[@]}" -- --driver verbs --json "${@:2}" >"$1.json" 2>"$1.log" &
	pids[$1]=$!
	eventually grep -q '"ready"' "$1.json"
}

# reap NAME [STATUS]
reap() {
	local status=0
	wait "${pids[$1]}" 2>/dev/null || status=$?
	unset "pids[$1]"
	[ "$status" = "${2:-0}" ] || fail "$1 exited with $status"
}

stop() {
	kill -INT "${pids[$1]}"
	reap "$1"
}

# holds FILE CONDITION: it has results, and each meets the jq condition.
holds() {
	jq -se "map(select(.event == \"result\")) | length > 0 and all($2)" "$1" >/dev/null ||
		fail "not so: $2, in $(jq -c 'del(.counters)' "$1")"
}

# run OPTION...: traffic from an o2-testpmd that must all arrive intact. Results are in run.json.
run() {
	testpmd "$@" >run.json 2>run.log
	holds run.json '.completed > 0 and .completed == .sent and .failed == 0 and .corrupt == 0'
}

# The console's session, with the groups "kernel" and "o2pmd".
session_up() {
	lst new_session interop >/dev/null
	lst add_group kernel "$KERNEL" >/dev/null
	expect "are added" lst add_group o2pmd "${1:-$NODE}"
}

# batch_up NAME FROM TO TEST...
batch_up() {
	lst add_batch "$1"
	expect "added successfully" lst add_test --batch "$1" --from "$2" --to "$3" --concurrency 8 "${@:4}"
	expect "is running now" lst run "$1"
}

# Prints the messages a second that a group receives and sends; both must be above zero.
traffic_of() {
	local delay
	for delay in 1 5; do
		! lst stat --rate --avg --delay $delay --count 1 "$1" |
			awk '$2 == "Avg:" { rates = rates " " $3; moving += $3 > 0 }
			     END { if (moving != 2) exit 1; print rates }' || return 0
	done
	fail "lst stat shows no traffic at $1"
}

no_lst_errors() {
	expect "Total 0 error nodes" lst show_error kernel
	expect "Total 0 error nodes" lst show_error o2pmd
}

session_down() {
	lst end_session >/dev/null
}

# every_test FROM TO: lst's ping, and its brw at four sizes each way, between two groups.
every_test() {
	local tests=(ping) size test rates number=0
	for size in 1k 4k 64k 1M; do
		tests+=("brw read check=full size=$size" "brw write check=full size=$size")
	done
	for test in "${tests[@]}"; do
		# shellcheck disable=SC2086
		batch_up batch$((++number)) "$1" "$2" $test
		rates=$(traffic_of o2pmd)
		expect "is stopped" lst stop batch$number
		echo "$1 to $2, $test: o2pmd receives and sends$rates messages/s"
	done
	no_lst_errors
}

# The kernel rates every interface that it knows, its own and its peers', as fully healthy.
healthy() {
	local values
	values=$({ lnetctl peer show -v 2 && lnetctl net show -v 2 --net o2ib; } |
		awk '/health value:/ { print $3 }' | sort -u)
	[ "$values" = 1000 ] || fail "health values: $values"
}

# finish [PATTERN]: with every o2pmd node gone, the kernel is healthy and unloads, and its log holds
# nothing but start-up notices and what matches PATTERN.
finish() {
	local routine='speed is unknown|Added LNI|Removed LNI|Using FastReg|Ignoring interface|HW NUMA'
	routine+='|taint|RPC: Registered|alg: No test|Key type|infiniband rxe0: set|lazy portal 0 on exit'
	routine+='|hrtimer: interrupt took' # the emulator, on a busy host
	routine+='|Message forwarding (will be )?enabled'
	[ "${#pids[@]}" = 0 ] || fail "still running: ${!pids[*]}"
	sleep 1
	healthy
	lnet_down
	# The selftest module of Lustre 2.15 trips Linux's check of memcpy() by itself, once.
	dmesg --notime | sed '/field-spanning write.*lnet.selftest/,/end trace/d' |
		grep -Ev "$routine|cut here" >kernel.log || true
	sed 's/^/kernel: /' kernel.log
	! grep -Evq "${1:-^$}" kernel.log || fail "the kernel logged something unexpected"
}

clean_up() {
	local status=$? name
	set +e
	trap - ERR
	[ "$status" = 0 ] || tail -n 15 ./*.log
	for name in "${!pids[@]}"; do kill -KILL "${pids[$name]}"; done
	wait
	lnet_down
	ip address flush dev d0 label 'd0:*' 2>/dev/null
	exit "$status"
}
trap clean_up EXIT

# LNet takes a dummy interface for down until its carrier has changed.
if [ "$(</sys/class/net/d0/operstate)" != up ]; then
	ip link set d0 carrier off
	sleep 1
	ip link set d0 carrier on
	sleep 1
fi
# EAL loads every DPDK driver that it finds, which takes an emulated guest many seconds.
for drivers in /usr/lib/*/dpdk/pmds-*; do
	if [ -d "$drivers" ] && ! mountpoint -q "$drivers"; then
		needed=$(mktemp -d)
		chmod a+rx "$needed"
		cp -a "$drivers"/librte_mempool_ring.so* "$needed"
		mount --bind "$needed" "$drivers"
	fi
done
mountpoint -q /sys/kernel/debug || mount -t debugfs debugfs /sys/kernel/debug
dmesg --clear
