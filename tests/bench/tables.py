# SPDX-License-Identifier: BSD-3-Clause
"""The results as Markdown: the targets first, then every figure."""
import collections

from figures import Key
from plans import MIB, SIZES

# `peer` is the start of a series' name, and `bound` limits the ratio to it. Without a peer, it
# limits the figure itself. A rate must reach its bound; anything else must stay within it.
Target = collections.namedtuple("Target", "title measure series size peer peer_size bound")

BESIDE_UCX = [
    Target("8 B rate", "rate", "o2pmd", 8, "UCX", 8, 4),
    Target("8 B rate, packing off", "rate", "o2pmd, packing off", 8, "UCX", 8, 1.5),
    Target("8 B rate, through the ring", "rate", "o2pmd, through the ring", 8, "UCX", 8, 2),
    Target("8 B latency, p50", "latency", "o2pmd", 8, "UCX", 8, 1.1),
    Target("8 B latency, p50, packing off", "latency", "o2pmd, packing off", 8, "UCX", 8, None),
    Target("1 MiB rate", "rate", "o2pmd", MIB, "UCX", MIB, 1.2),
]
BESIDE_PERFTEST = [
    Target("8 B rate", "rate", "o2pmd", 8, "ib_send_bw", 128, 10),
    Target("8 B rate, packing off", "rate", "o2pmd, packing off", 8, "ib_send_bw", 128, 0.85),
    Target("8 B latency, p50", "latency", "o2pmd", 8, "ib_send_lat", 128, 1.2),
    Target("8 B latency, p50, packing off", "latency", "o2pmd, packing off", 8, "ib_send_lat", 128,
           1.2),
    Target("1 MiB rate", "rate", "o2pmd", MIB, "ib_write_bw", MIB, 0.9),
]
IDLE = Target("An idle node", "idle", "o2pmd", 0, None, None, 0.01)

TARGETS = {
    "shm": [*BESIDE_UCX, IDLE],
    "soft-roce": [*BESIDE_PERFTEST, IDLE],
    "model": [
        *(Target(f"The driver, 128 B, burst {burst}", "instructions", f"mlx5 driver, burst {burst}",
                 0, f"libmlx5 ibv_wr_*, burst {burst}", 0, bound)
          for burst, bound in ((1, 0.5), (32, 0.35))),
        Target("The library, 8 B, packing off", "instructions", "mlx5, packing off", 0, None, 0,
               400),
        Target("The library, 8 B", "instructions", "mlx5, packing on", 0, None, 0, 150),
        Target("The library, 8 B", "instructions", "mlx5, packing on", 0, "UCX", 0, None),
        *(Target(f"1,000 idle connections, {driver}", "instructions",
                 f"{driver}, 1000 idle connections", 0, f"{driver}, one connection", 0, 1.1)
          for driver in ("mlx5", "shm")),
    ],
    "simulator": [
        Target("Memory for each of 10,000 idle peers", "bytes", "idle peer", 0, None, 0, 16384),
        Target("Connecting 10,000 peers", "ms", "10,000 peers", 0, "1,000 peers", 0, 12),
    ],
    "kernel": [Target("lst-ping rate to a kernel node", "rate", "o2pmd", 0, "a kernel", 0, 1)],
    # No card has set the bar yet.
    "cards": [*(target._replace(bound=None) for target in BESIDE_UCX + BESIDE_PERFTEST), IDLE],
}


def size_text(size):
    for unit, scale in ("MiB", MIB), ("KiB", 1024):
        if size >= scale:
            return f"{size // scale} {unit}"
    return f"{size} B"


def digits(value):
    return f"{value:,.0f}" if value >= 100 else f"{value:#.3g}"


def value_text(measure, size, value):
    if measure == "rate" and size >= 65536:
        value *= size
        return f"{digits(value / 1e9)} GB/s" if value >= 1e9 else f"{digits(value / 1e6)} MB/s"
    if measure == "rate":
        return f"{digits(value / 1e6)} M/s" if value >= 1e6 else f"{digits(value / 1e3)} k/s"
    if measure == "latency":
        return f"{digits(value)} µs"
    if measure == "idle":
        return f"{value:.2%} of a core"
    return f"{digits(value)} {measure}"


def cell(results, key):
    if key not in results.samples:
        return ""
    text, spread = value_text(key.measure, key.size, results.median(key)), results.spread(key)
    if spread is None or key.measure == "idle":
        return text
    return f"{text} ±{spread / 2:.0%} ({len(results.samples[key])})"


def ratio(results, ours, theirs):
    return results.median(ours) / results.median(theirs)


def target_row(results, fabric, target):
    ours = Key(fabric, target.measure, target.series, target.size)
    theirs = target.peer and results.best(fabric, target.measure, target.peer, target.peer_size)
    if ours not in results.samples or (target.peer and not theirs):
        return None
    figure = ratio(results, ours, theirs) if theirs else results.median(ours)
    row = [fabric, target.title, cell(results, ours)]
    row += [f"{theirs.series}: {cell(results, theirs)}", f"{figure:.2f}"] if theirs else ["", ""]
    if target.bound is None:
        return [*row, "", ""]
    bound = f"{target.bound:g}" if theirs else value_text(target.measure, 0, target.bound)
    if target.measure == "rate":
        return [*row, f"≥ {bound}", "yes" if figure >= target.bound else "**no**"]
    return [*row, f"≤ {bound}", "yes" if figure <= target.bound else "**no**"]


def worst_size(results, fabric):
    """The target that the shm rate is at least UCX's at every size, where it comes closest."""
    ratios = {}
    for size in SIZES:
        ours, theirs = Key(fabric, "rate", "o2pmd", size), results.best(fabric, "rate", "UCX", size)
        if ours in results.samples and theirs:
            ratios[size] = ratio(results, ours, theirs)
    if not ratios or fabric == "cards":
        return []
    size = min(ratios, key=ratios.get)
    title = f"Rate at the worst of {len(ratios)} sizes, {size_text(size)}"
    return [Target(title, "rate", "o2pmd", size, "UCX", size, 1)]


def markdown(head, rows):
    return "".join(f"| {' | '.join(row)} |\n" for row in [head, ["---"] * len(head), *rows])


def targets_table(results):
    rows = [target_row(results, fabric, target) for fabric in results.fabrics()
            for target in TARGETS[fabric.split(",")[0]] + worst_size(results, fabric)]
    return markdown(["Where", "Measure", "o2pmd", "Beside", "Ratio", "Target", "Met"],
                    [row for row in rows if row])


def sizes_table(results, fabric, measure):
    keys = results.keys(fabric, measure)
    series = sorted({key.series for key in keys}, key=lambda name: (name[:5] != "o2pmd", name))
    has_ucx = any(name.startswith("UCX") for name in series)
    rows = []
    for size in sorted({key.size for key in keys}):
        ours = Key(fabric, measure, "o2pmd", size)
        theirs = results.best(fabric, measure, "UCX", size)
        row = [size_text(size), *(cell(results, ours._replace(series=name)) for name in series)]
        if has_ucx:
            row.append(f"{ratio(results, ours, theirs):.2f}" if theirs and ours in keys else "")
        rows.append(row)
    return markdown(["Size", *series, *["o2pmd ÷ UCX"] * has_ucx], rows)


def report(results):
    parts = [f"- {fabric}: {text}\n" for fabric, text in results.hosts.items()]
    parts.append("\nFigures are: median ± half the interquartile range (samples, if several).\n")
    parts.append(f"\n{targets_table(results)}")
    for fabric in results.fabrics():
        for measure in "rate", "latency":
            if any(key.size for key in results.keys(fabric, measure)):
                parts.append(f"\n{fabric}, {measure}:\n\n{sizes_table(results, fabric, measure)}")
    parts += [f"\n{note}\n" for note in results.notes]
    return "".join(parts)
