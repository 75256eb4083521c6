#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# Pings and discovery, both ways.
. "$O2_SOURCE/tests/interop/lustre.sh"

lnet_up
start node --nid $NODE
expect "nid: $NODE" lnetctl ping $NODE
expect "Multi-Rail: [Ff]alse" lnetctl discover $NODE
expect "primary nid: $NODE" lnetctl peer show
echo "lnetctl ping and lnetctl discover find the node"

# A peer that is added by hand counts as multi-rail, and is sent pushes when the kernel changes.
start listed --nid 192.0.2.3@o2ib
lnetctl peer add --prim_nid 192.0.2.3@o2ib
expect "nid: 192.0.2.3@o2ib" lnetctl discover 192.0.2.3@o2ib
add_interface rail 192.0.2.100
lnetctl net add --net o2ib --if d0:rail
expect "nid: 192.0.2.3@o2ib" lnetctl discover --force 192.0.2.3@o2ib
stop listed
stop node

expect "primary nid: $KERNEL" o2ctl ping 192.0.2.100@o2ib --nid 192.0.2.4@o2ib
expect "nid: 192.0.2.100@o2ib" as_nobody o2ctl ping $KERNEL --nid 192.0.2.5@o2ib
echo "o2ctl ping lists both rails of the kernel, with and without root"
run --nid $NODE --peer $KERNEL --op ping --count 200 --set peer_credits=8
finish "DLC says 192.0.2.3@o2ib is Multi-Rail"
