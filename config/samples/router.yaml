# A router between a compute fabric, o2ib, and a storage fabric, o2ib1. o2-router.service reads it
# as /etc/o2pmd/router.yaml. The output of "lnetctl export --backup" will do there too.

# A NID on each network. "interface: ib0@o2ib,ib1@o2ib1" would take them from the host instead.
nid: 192.0.2.9@o2ib,198.51.100.9@o2ib1

# Networks beyond these two, and the routers that lead there.
# routes: o2ib2:198.51.100.[20-21]@o2ib1

# 0, the default, takes the kernel's sizes, or less if they would exceed an eighth of the memory.
tiny_router_buffers: 2048
small_router_buffers: 16384
large_router_buffers: 1024

# With thousands of peers, let the connections of a queue share their receive buffers.
srq: 8192

# For a host with four CPUs or more. CPU 0 is left to the system. The control lcore mostly sleeps.
control_lcore: 1
data_lcores: 2-3
queues: 2
spin: on
memory_mb: 2048
