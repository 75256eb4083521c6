#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# Installs what is missing, builds, and runs verified traffic between two processes on shm.
set -euo pipefail
cd "$(dirname "$(realpath "$0")")/.."

if [ $# -gt 0 ]; then
	echo "usage: $0 (O2_BUILD names a folder other than build/)" >&2
	exit 2
fi
build=${O2_BUILD:-build}

# Runs a command, and shows its output only if it fails.
quietly() {
	local output
	output=$("$@" 2>&1) || {
		printf '%s\n%s: "%s" failed\n' "$output" "$0" "$*" >&2
		exit 1
	}
}

echo "Installing what is missing, and building in $build. The first time, this takes minutes."
quietly config/install-packages build
[ -f "$build/build.ninja" ] || quietly meson setup -Dlean_intrinsics=true "$build"
quietly ninja -C "$build" app/o2-testpmd app/o2ctl

# On shm an address is only a name. These hold our process id, so that two demos cannot meet.
net=10.$(($$ >> 14 & 255)).$(($$ >> 6 & 255))
server=$net.$((($$ & 63) * 4 + 1))@o2ib
client=$net.$((($$ & 63) * 4 + 2))@o2ib

testpmd=("$build/app/o2-testpmd" -- --driver shm --verify)
log=$(mktemp)
"${testpmd[@]}" --nid "$server" --json >"$log" &
server_pid=$!
trap 'kill "$server_pid" 2>/dev/null || true; rm -f "$log"' EXIT

until grep -q '"ready"' "$log"; do
	if ! kill -0 "$server_pid" 2>/dev/null; then
		echo "$0: the server did not start" >&2
		exit 1
	fi
	sleep 0.05
done

for op in put get; do
	printf '\n== %s from %s to %s, every byte checked\n' "${op^^}" "$client" "$server"
	"${testpmd[@]}" --nid "$client" --peer "$server" --op "$op" --size 8,4k,1m --duration 1
done

kill "$server_pid"
wait "$server_pid"
printf '\nEverything arrived intact. Next: doc/guide.md, or %s --help\n' "$build/app/o2-testpmd"
