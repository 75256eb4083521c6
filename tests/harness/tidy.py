#!/usr/bin/env python3
# SPDX-License-Identifier: BSD-3-Clause
"""tidy.py BUILD FILE...: runs clang-tidy once on each C file, on all CPUs."""
import concurrent.futures
import json
import os
import subprocess
import sys
import tempfile

# The commands are gcc's. The analyser's own limit, 225000 nodes a function, costs minutes.
FLAGS = ["-Wno-unknown-warning-option", "-Wno-missing-field-initializers",
         "-Xclang", "-analyzer-config", "-Xclang", "max-nodes=15000"]


def first_commands(build):
    """clang-tidy would check a file once for each target that compiles it."""
    commands = {}
    with open(os.path.join(build, "compile_commands.json"), encoding="utf-8") as file:
        for entry in json.load(file):
            commands.setdefault(os.path.realpath(os.path.join(entry["directory"], entry["file"])),
                                entry)
    return commands


def tidy(database, source):
    command = ["clang-tidy", "--quiet", "-p", database, source]
    command += [f"--extra-arg={flag}" for flag in FLAGS]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    if done.returncode != 0:
        print(done.stdout + done.stderr, end="", flush=True)
    return done.returncode == 0


def main(build, *files):
    sources = [os.path.realpath(file) for file in files if file.endswith(".c")]
    commands = first_commands(build)
    # The SPDK example has no command, and no headers, unless SPDK is installed.
    sources = [file for file in sources if file in commands or "/app/examples/spdk/" not in file]
    sources.sort(key=os.path.getsize, reverse=True)
    with tempfile.TemporaryDirectory() as database:
        with open(os.path.join(database, "compile_commands.json"), "w", encoding="utf-8") as file:
            json.dump(list(commands.values()), file)
        with concurrent.futures.ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            clean = list(pool.map(lambda source: tidy(database, source), sources))
    return 0 if all(clean) else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
