# SPDX-License-Identifier: BSD-3-Clause
"""The results as Markdown: the summary table first, then every figure."""
from figures import Key, size_text
from targets import TARGETS, UCX_LATENCY, UCX_RATE, Target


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


def keys_of(results, fabric, target):
    """Our figure and the one that it stands beside, or None unless both were measured."""
    ours = Key(fabric, target.measure, target.series, target.size)
    theirs = results.best(fabric, target.measure, target.peers, target.peer_size)
    return (ours, theirs) if ours in results.samples and (theirs or not target.peers) else None


def target_cells(target, figure):
    if target.bound is None:
        return ["", ""]
    bound = f"{target.bound:g}" if target.peers else value_text(target.measure, 0, target.bound)
    if target.measure == "rate":
        return [f"≥ {bound}", "yes" if figure >= target.bound else "**no**"]
    return [f"≤ {bound}", "yes" if figure <= target.bound else "**no**"]


def target_row(results, fabrics, target):
    """Of a fabric's placements, a row shows the one with most samples, and the others' ratios."""
    pairs = [pair for fabric in fabrics if (pair := keys_of(results, fabric, target))]
    if not pairs:
        measured = [key for fabric in fabrics for key in results.keys(fabric, target.measure)
                    if (key.series, key.size) == (target.series, target.size)]
        if not measured:
            return None
        return [measured[0].fabric, target.title, cell(results, measured[0]),
                f"{target.peers[0]}: no sample there", "", "", "", ""]
    ours, theirs = max(pairs, key=lambda pair: min(len(results.samples[key])
                                                   for key in pair if key))
    row = [ours.fabric, target.title, cell(results, ours)]
    if not theirs:
        return [*row, "", "", *target_cells(target, results.median(ours)), ""]
    figure = ratio(results, ours, theirs)
    others = [f"{ratio(results, *pair):.2f} at {pair[0].fabric.split(', ')[-1]}"
              for pair in pairs if pair[0] != ours]
    return [*row, f"{theirs.series}: {cell(results, theirs)}", f"{figure:.2f}",
            *target_cells(target, figure), "; ".join(others)]


def targets_of(results, fabric):
    """The instruction counts bring their own limits."""
    if fabric != "model":
        return TARGETS[fabric]
    return [Target(key.series, key.measure, key.series, 0, (), 0, results.limits.get(key.series))
            for key in results.keys(fabric, "instructions")]


def markdown(head, rows):
    return "".join(f"| {' | '.join(row)} |\n" for row in [head, ["---"] * len(head), *rows])


def targets_table(results):
    placements = {}
    for fabric in results.fabrics():
        placements.setdefault(fabric.split(",")[0], []).append(fabric)
    rows = [target_row(results, fabrics, target) for name, fabrics in placements.items()
            for target in targets_of(results, name)]
    return markdown(["Where", "Measure", "o2pmd", "Beside", "Ratio", "Target", "Met", "Elsewhere"],
                    [row for row in rows if row])


def sizes_table(results, fabric, measure):
    keys = results.keys(fabric, measure)
    series = sorted({key.series for key in keys}, key=lambda name: (name[:5] != "o2pmd", name))
    has_ucx = any(name.startswith("UCX") for name in series)
    rows = []
    for size in sorted({key.size for key in keys}):
        ours = Key(fabric, measure, "o2pmd", size)
        theirs = results.best(fabric, measure, UCX_RATE + UCX_LATENCY, size)
        row = [size_text(size), *(cell(results, ours._replace(series=name)) for name in series)]
        if has_ucx:
            row.append(f"{ratio(results, ours, theirs):.2f}" if theirs and ours in keys else "")
        rows.append(row)
    return markdown(["Size", *series, *["o2pmd ÷ UCX"] * has_ucx], rows)


def summary(results):
    parts = [f"- {name}: {text}\n" for name, text in results.hosts.items()]
    parts.append("\nFigures are: median ± half the interquartile range (samples, if several).\n")
    parts.append(f"\n{targets_table(results)}")
    parts += [f"\n{note}\n" for note in results.notes]
    return "".join(parts)


def by_size(results):
    return "".join(f"\n{fabric}, {measure}:\n\n{sizes_table(results, fabric, measure)}"
                   for fabric in results.fabrics() for measure in ("rate", "latency")
                   if any(key.size for key in results.keys(fabric, measure)))
