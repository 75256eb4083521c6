# A laptop: no RDMA card, no hugepages, no root. Processes talk through shared memory, where a
# NID is only a name. Give each further process its own with --nid.
driver: shm
nid: 192.0.2.1@o2ib

hugepages: off
memory_mb: 256
peer_credits: 32

# Sleep when idle, to spare the battery.
spin: off
