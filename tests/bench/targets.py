# SPDX-License-Identifier: BSD-3-Clause
"""The rows of the summary table, and what each must reach."""
import collections

from figures import size_text
from plans import SIZES
from tools import MIB

# A row sets `series` at `size` beside the best of the series `peers` at `peer_size`. `bound`
# limits that ratio, or without peers the figure itself. A rate must reach its bound, and anything
# else must stay within it. A row whose bound is None is there to inform.
Target = collections.namedtuple("Target", "title measure series size peers peer_size bound")

TAG_BW, AM_BW, TAG_LAT = ("UCX tag_bw",), ("UCX ucp_am_bw",), ("UCX tag_lat",)
UCX_RATE, UCX_LATENCY = TAG_BW + AM_BW, (*TAG_LAT, "UCX ucp_am_lat")
OURS = ("o2pmd",)

BESIDE_UCX = [
    Target("8 B PUT", "rate", "o2pmd", 8, UCX_RATE, 8, 5),
    Target("8 B PUT, packing off: a kernel's wire", "rate", "o2pmd, packing off", 8, UCX_RATE, 8,
           1.3),
    Target("8 B GET", "rate", "o2pmd, GET", 8, UCX_RATE, 8, 1.5),
    Target("8 B PUT with ACK", "rate", "o2pmd, PUT with ACK", 8, UCX_RATE, 8, 1.5),
    Target("8 B echo", "rate", "o2pmd, echo", 8, UCX_RATE, 8, None),
    Target("8 B PUT, through the ring", "rate", "o2pmd, through the ring", 8, UCX_RATE, 8, 2),
    Target("8 B PUT into a portal entry", "rate", "o2pmd, portals", 8, UCX_RATE, 8, None),
    Target("8 B PUT, 64 peers in turn", "rate", "o2pmd, 64 peers", 8, OURS, 8, None),
    Target("8 B PUT through a router", "rate", "o2pmd, routed", 8, OURS, 8, 0.5),
    *(Target(f"{size} B PUT", "rate", "o2pmd", size, UCX_RATE, size, None) for size in (16, 100)),
    *(Target(f"{size_text(size)} PUT", "rate", "o2pmd", size, TAG_BW, size, 1.2)
      for size in SIZES if size >= 1024),
    Target("4 KiB PUT", "rate", "o2pmd", 4096, AM_BW, 4096, 1),
    Target("8 B latency", "latency", "o2pmd", 8, UCX_LATENCY, 8, 1),
    *(Target(f"{size_text(size)} latency", "latency", "o2pmd", size, TAG_LAT, size, 1)
      for size in (4096, 65536)),
    Target("32 B calls", "rate", "o2pmd, calls", 32, UCX_RATE, 8, 1.2),
    Target("32 B calls", "rate", "o2pmd, calls", 32, ("Mercury hg_rate",), 32, 8),
    Target("A lone 32 B call", "latency", "o2pmd, whole call", 32, ("o2pmd, round trip",), 32,
           1.15),
]
BESIDE_PERFTEST = [
    Target("8 B PUT", "rate", "o2pmd", 8, ("ib_send_bw",), 128, 10),
    Target("8 B PUT, packing off", "rate", "o2pmd, packing off", 8, ("ib_send_bw",), 128, 0.85),
    Target("8 B latency", "latency", "o2pmd", 8, ("ib_send_lat",), 128, 1.2),
    Target("8 B latency, packing off", "latency", "o2pmd, packing off", 8, ("ib_send_lat",), 128,
           1.2),
    Target("1 MiB PUT", "rate", "o2pmd", MIB, ("ib_write_bw",), MIB, 0.9),
]
IDLE = Target("An idle node", "idle", "o2pmd", 0, (), None, 0.01)

TARGETS = {
    "shm": [*BESIDE_UCX, IDLE],
    "memory": [
        Target("1 MiB PUT, beyond the caches", "rate", "o2pmd", MIB, ("memcpy",), MIB, None),
        Target("One call's bulk, over the same memory", "rate", "o2pmd, calls", MIB, OURS, MIB,
               0.9),
    ],
    "soft-roce": [*BESIDE_PERFTEST, IDLE],
    "simulator": [
        Target("Memory for each of 10,000 idle peers", "bytes", "idle peer", 0, (), 0, 16384),
        Target("Connecting 10,000 peers", "ms", "10,000 peers", 0, ("1,000 peers",), 0, 12),
    ],
    "kernel": [Target("lst-ping to a kernel node", "rate", "o2pmd", 0, ("a kernel client",), 0, 1)],
    # No card has set the bar yet.
    "cards": [*(target._replace(bound=None) for target in BESIDE_UCX + BESIDE_PERFTEST), IDLE],
}


def needs(fabric, measure, series, size):
    """Whether a row of the summary table uses this figure."""
    return any(target.measure == measure and ((series, size) == (target.series, target.size) or
                                              series in target.peers and size == target.peer_size)
               for target in TARGETS[fabric])
