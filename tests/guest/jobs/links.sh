# SPDX-License-Identifier: BSD-3-Clause
# Links, addresses and devices come and go. A second device takes over addresses, and also keeps
# the device list from becoming empty, when librdmacm would hold on to the removed one.
set -e

# delete_addresses INTERFACE HOST...: returns once their GIDs have gone as well.
delete_addresses() {
	local host
	for host in "${@:2}"; do
		ip address flush dev "$1" to "192.0.2.$host/32"
		while grep -qs "ffff:c000:020$host" /sys/class/infiniband/*/ports/1/gids/{?,1?}; do
			sleep 0.05
		done
	done
}
export -f delete_addresses

ip link add d1 up mtu 9000 type dummy
rdma link add rxe1 type rxe netdev d1
trap 'rdma link delete rxe1; ip link delete d1' EXIT
"$O2_BUILD/tests/faults/test_links" verbs
