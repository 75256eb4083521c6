# A server with one socket, at least four cores, and a card whose interface is ib0.
# Prepare it with: o2pmd-setup --hugepages 2048 --memlock USER

# The NID is this interface's first address, so the file suits every such host. Where the
# kernel's LNet holds that address, add a spare one and name it in "nid".
interface: ib0

# CPU 0 is left to the system. The control lcore mostly sleeps.
lcores: 1-3
control_lcore: 1
data_lcores: 2-3
queues: 2
spin: on

hugepages: on
memory_mb: 2048
