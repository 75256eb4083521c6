#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# o2pmd on a host whose kernel runs LNet, under live kernel traffic.
. "$O2_SOURCE/tests/interop/lustre.sh"

lnet_up
selftest_up
# The second recipe: a spare address on the kernel's interface.
start node --nid $NODE
session_up
batch_up live kernel o2pmd brw write check=full size=4k
traffic_of o2pmd >/dev/null
before=$(kernel_connections $NODE)
[ -n "$before" ]

for user in env as_nobody; do
	refused 1 "--set service=" $user o2-testpmd "${EAL[@]}" -- --nid $KERNEL --peer $NODE
	refused 1 "ip address add" $user o2ctl ping $NODE --nid $KERNEL
done
echo "the kernel's NID is refused, with and without root, and both recipes are given"

# The first recipe: the kernel's own address, and another service port.
start other --nid $KERNEL --set service=1987
run --nid 192.0.2.3@o2ib --peer $KERNEL --set service=1987 --size 8,64k --count 20 --verify
stop other

traffic_of o2pmd >/dev/null
[ "$(kernel_connections $NODE)" = "$before" ]
expect "is stopped" lst stop live
no_lst_errors
session_down
stop node
echo "both recipes work, and the kernel's connection has survived"
finish
