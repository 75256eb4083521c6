# SPDX-License-Identifier: BSD-3-Clause
"""The rows that programs of their own measure: on the mlx5 model, the simulator and a kernel."""
import json
import os
import pathlib
import subprocess

TESTS = pathlib.Path(__file__).resolve().parents[1]
SKIPPED = 77


def json_of(args, results, fabric, *command):
    """What the command printed, or None after a note of why not."""
    try:
        done = subprocess.run(list(map(str, command)), stdout=subprocess.PIPE, text=True,
                              env={**os.environ, "O2_BUILD": str(args.build)}, check=False)
    except OSError as error:
        results.note(f"{fabric} is left out: {error}", failed=True)
        return None
    if done.returncode == 0:
        return json.loads(done.stdout)
    why = done.stdout.strip() or f"{command[0].name} exited with {done.returncode}"
    results.note(f"{fabric} is left out: {why}", failed=done.returncode != SKIPPED)
    return None


def on_model(args, results):
    """Instruction counts do not vary, so one round does."""
    groups = json_of(args, results, "model", TESTS / "bench/instructions/run", "--json") or {}
    for rows in groups.values():
        for row in rows:
            results.add("model", "instructions", row["name"], 0, row["instructions"])
            results.limits[row["name"]] = row.get("target")


def on_simulator(args, results):
    cost = json_of(args, results, "simulator", args.build / "tests/o2-sim", "--scale")
    if cost:
        results.add("simulator", "bytes", "idle peer", 0, cost["bytes_per_idle_peer"])
        results.add("simulator", "ms", f"{cost['peers']:,} peers", 0, 1e3 * cost["connect_seconds"])
        results.add("simulator", "ms", f"{cost['few_peers']:,} peers", 0,
                    1e3 * cost["few_connect_seconds"])


def on_kernel(args, results):
    if "O2_LUSTRE_DIR" not in os.environ:
        results.note("kernel is left out: O2_LUSTRE_DIR names no folder with Lustre's modules")
        return
    rates = json_of(args, results, "kernel", TESTS / "interop/bench", args.rounds)
    for sample in rates["rounds"] if rates else []:
        results.add("kernel", "rate", "o2pmd", 0, sample["o2pmd"])
        results.add("kernel", "rate", "a kernel client", 0, sample["kernel"])
