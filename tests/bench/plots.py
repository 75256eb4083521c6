# SPDX-License-Identifier: BSD-3-Clause
"""Rate and latency against size, drawn by gnuplot."""
import shutil
import subprocess

from figures import size_text

AXES = {"rate": "messages a second", "latency": "microseconds, one way"}

# Colours that stay apart for the colour-blind, and a dash pattern and marker for each.
STYLES = {
    "o2pmd": "lc '#0072b2' lw 3 pt 7",
    "o2pmd, packing off": "lc '#56b4e9' lw 2 pt 6",
    "UCX ucp_am": "lc '#d55e00' lw 2 dt 2 pt 9",
    "UCX tag": "lc '#e69f00' lw 2 dt 2 pt 11",
    "libfabric": "lc '#009e73' lw 2 dt 3 pt 5",
}


def style_of(series):
    """None for a series that is not drawn."""
    return STYLES.get(series.removesuffix("_bw").removesuffix("_lat"))


def script(results, fabric, measure, path):
    keys = sorted(results.keys(fabric, measure), key=lambda key: key.size)
    sizes = sorted({key.size for key in keys})
    ticks = ", ".join(f"'{size_text(size)}' {size}" for size in sizes[::-1][::2])
    text = f"""
        set terminal svg size 800,480 font 'sans-serif,13' background 'white' noenhanced
        set output '{str(path).replace("'", "''")}'
        set title '{fabric}: {measure} against payload size (medians, with the range of the rounds)'
        set logscale xy
        set xrange [{sizes[0] / 1.3}:{sizes[-1] * 1.3}]
        set xtics ({ticks}) nomirror
        set ytics nomirror format '{"%.0s %c" if measure == "rate" else "%g"}'
        set ylabel '{AXES[measure]}'
        set border 3
        set grid lc '#dddddd' dt 1
        set key {"top right" if measure == "rate" else "top left Left reverse"}
        set errorbars small
        set pointintervalbox 0
    """
    curves = []
    for number, series in enumerate(dict.fromkeys(sorted(key.series for key in keys))):
        style = style_of(series)
        if style is None:
            continue
        points = "".join(f"{key.size} {results.median(key)} {min(results.samples[key])} "
                         f"{max(results.samples[key])}\n" for key in keys if key.series == series)
        text += f"\n$d{number} << END\n{points}END\n"
        curves.append(f"$d{number} with yerrorbars {style.split(' lw')[0]} pt 0 notitle, "
                      f"$d{number} with linespoints {style} ps 0.6 title '{series}'")
    return f"{text}plot {', '.join(curves)}\n"


def draw(results, folder):
    for fabric in results.fabrics():
        for measure in AXES:
            sizes = {key.size for key in results.keys(fabric, measure) if style_of(key.series)}
            if fabric == "soft-roce" or len(sizes) < 2:
                continue
            if shutil.which("gnuplot") is None:
                results.note("no plots: gnuplot is not installed")
                return
            path = folder / f"{fabric.replace(',', '').replace(' ', '-')}-{measure}.svg"
            subprocess.run(["gnuplot"], text=True, check=True,
                           input=script(results, fabric, measure, path))
