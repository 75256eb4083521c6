#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# o2pmd-setup and "o2ctl doctor" on a real kernel: each fault is found, and its remedy mends it.
set -euo pipefail
setup=$O2_SOURCE/config/host/o2pmd-setup
o2ctl=$O2_BUILD/app/o2ctl
pages_file=/sys/kernel/mm/hugepages/hugepages-2048kB/nr_hugepages
pages=$(<$pages_file)
nid=198.51.100.1@o2ib
host_etc=$(mktemp -d)

restore() {
	set +e
	rdma link delete rxe_host0
	ip link delete host0
	echo "$pages" >$pages_file
	umount /etc "$host_etc"
}
trap restore EXIT
# The host's own files are read-only here, and a small host may lack the folders that are written.
mount --bind /etc "$host_etc"
mount -t tmpfs -o mode=755 none /etc
ln -s "$host_etc"/* /etc/
rm -f /etc/security /etc/tmpfiles.d
ip link add host0 type dummy
ip address add 198.51.100.1/24 dev host0

# run STATUS COMMAND...
run() {
	local status=0
	output=$("${@:2}" 2>&1) || status=$?
	printf '[%d s] $ %s\n%s\n' $SECONDS "${*:2}" "$output"
	[[ $status -eq $1 ]]
}

said() {
	[[ $output =~ $1 ]] || { echo "expected: $1" && false; }
}

# Runs the command that doctor printed under a check.
mend() {
	local line=$'[^\n]*'
	said " $1 $line"$'\n'" +\\$ ($line)"
	eval "${BASH_REMATCH[1]//sudo /}"
}

run 1 "$o2ctl" doctor --nid $nid
said "fail +device +host0 has no RDMA device"

wishes=(--hugepages $((2 * pages + 8)) --memlock nobody --soft-roce host0)
run 0 "$setup" "${wishes[@]}"
said "from $pages to $((pages + 4)).*nobody - memlock.*rdma link add.*Nothing was changed"
[[ $(<$pages_file) -eq $pages && ! -e /etc/security/limits.d && ! -e /sys/class/infiniband/rxe_host0 ]]
run 0 "$setup" "${wishes[@]}" --apply
[[ $(<$pages_file) -eq $((pages + 4)) ]]
[[ $(</etc/security/limits.d/90-o2pmd-nobody.conf) == "nobody - memlock unlimited" ]]
[[ $(</etc/tmpfiles.d/o2pmd-hugepages.conf) == "w $pages_file - - - - $((pages + 4))" ]]
run 0 "$setup" "${wishes[@]}" --hugepages 2 --apply
said "Nothing to change"
run 2 "$setup" --hugepages 99999999 --apply
said "starve"
chmod a+rw /dev/infiniband/*

run 1 "$o2ctl" doctor --nid $nid
said "ok +device +rxe_host0.*fail +link"
mend link

needy=(--nid "$nid" --set hugepages=on --set memory_mb=$((2 * pages + 16)))
run 1 "$o2ctl" doctor "${needy[@]}"
said "ok +gid.*RoCE v2.*warn +mtu +1024.*ok +port.*fail +hugepages"
mend mtu
mend hugepages
run 0 "$o2ctl" doctor "${needy[@]}"
said "ok +mtu +4096.*ok +hugepages"

run 1 "$o2ctl" doctor --nid 198.51.100.2@o2ib
said "fail +gid.*dev host0"
mend gid

# What an ordinary user has. The node holds the interface's first address.
as_user=(prlimit --memlock=$((8 << 20)) setpriv --reuid 65534 --regid 65534 --clear-groups)
coproc node {
	exec "$O2_BUILD/app/o2-testpmd" --no-huge -m 128 -- --nid $nid --json \
		--set ntx=512 --set responses=64 --set windows=8 --set max_peers=8 --set max_conns=8
}
# shellcheck disable=SC2154
node_pid=$node_PID
trap 'kill $node_pid; wait; restore' EXIT
read -r _ <&"${node[0]}"
run 1 "$o2ctl" doctor --nid $nid
said "fail +port.*already in use"
run 1 "${as_user[@]}" "$o2ctl" doctor --nid 198.51.100.2@o2ib
said "fail +port.*CAP_NET_BIND_SERVICE.*fail +memlock +8 MiB"
run 0 "${as_user[@]}" "$o2ctl" ping $nid
said "from: 198.51.100.2@o2ib.*driver: verbs.*queue_depth: 8"
run 0 "$o2ctl" net show --pid "$node_pid"
said "device: rxe_host0"
