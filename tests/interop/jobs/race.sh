#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# Both sides dial at once, with our NID below the kernel's and then above it.
. "$O2_SOURCE/tests/interop/lustre.sh"

add_interface middle 192.0.2.100
ip address replace 192.0.2.200/24 dev d0 label d0:high
INTERFACES=d0:middle lnet_up
for nid in $NODE 192.0.2.200@o2ib; do
	"$O2_BUILD/tests/interop/dial-together" $nid 192.0.2.100@o2ib
done
finish 'Abort reconnection of .*: accepting'
