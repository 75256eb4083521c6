# A server with two sockets, many peers, and its card on NUMA node 1, which has CPUs 16-31.
# Yours are in /sys/class/net/ib0/device/numa_node and /sys/class/net/ib0/device/local_cpulist.
# Prepare it with: o2pmd-setup --hugepages 4096 --node 1 --memlock USER
interface: ib0

# Queues and pools go to the device's node, so the lcores belong there too.
lcores: 16-20
control_lcore: 16
data_lcores: 17-20
queues: 4
spin: on

hugepages: on
memory_mb: 4096

# With thousands of peers, share 64 MiB of receive buffers per queue, and keep depths small.
srq: 16384
peer_credits: 32
