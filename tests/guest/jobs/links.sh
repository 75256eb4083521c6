# SPDX-License-Identifier: BSD-3-Clause
# Links, addresses and devices come and go. A second device takes over addresses, and also keeps
# the device list from becoming empty, when librdmacm would hold on to the removed one.
set -e
ip link add d1 up mtu 9000 type dummy
rdma link add rxe1 type rxe netdev d1
trap 'rdma link delete rxe1; ip link delete d1' EXIT
"$O2_BUILD/tests/faults/test_links" verbs
