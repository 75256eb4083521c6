# SPDX-License-Identifier: BSD-3-Clause
# Functions that every job in the guest can call.

add_addresses() {
	local host
	for host in ${GUEST_SIDE:-1 2 3 4 5 6 7 8}; do
		echo "address replace 192.0.2.$host/24 dev d0"
	done | ip -batch -
}

add_device() {
	rdma link add rxe0 type rxe netdev d0
}

# With two guests: waits until the other side has called "meet NAME" too.
meet() {
	touch "$GUEST_DIR/met.$1.$GUEST_SIDE"
	until [ -e "$GUEST_DIR/met.$1.$((3 - GUEST_SIDE))" ]; do sleep 0.1; done
}

# Stops this guest dead. It boots again, and runs this job from the top.
cut_power() {
	touch "$GUEST_DIR/guest${GUEST_SIDE:-}.again"
	echo b >/proc/sysrq-trigger
}

export -f add_addresses add_device meet cut_power
