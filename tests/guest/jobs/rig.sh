# SPDX-License-Identifier: BSD-3-Clause
# The guest has what the other jobs count on, as rdma-core's own tools see it.
set -eux
rdma link show rxe0/1 | grep ACTIVE
[ "$(</proc/sys/vm/nr_hugepages)" -gt 0 ]
modprobe sch_netem
rping -s -a 192.0.2.1 -C 3 -V &
until rdma resource show cm_id | grep -q LISTEN; do sleep 0.1; done
rping -c -I 192.0.2.2 -a 192.0.2.1 -C 3 -V
wait $!
