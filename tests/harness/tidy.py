#!/usr/bin/env python3
# SPDX-License-Identifier: BSD-3-Clause
"""tidy.py BUILD FILE...: runs clang-tidy once on each C file, on all CPUs."""
import concurrent.futures
import json
import os
import subprocess
import sys
import tempfile


def first_commands(build):
    """clang-tidy would check a file once for each target that compiles it."""
    commands = {}
    with open(os.path.join(build, "compile_commands.json"), encoding="utf-8") as file:
        for entry in json.load(file):
            commands.setdefault(os.path.realpath(os.path.join(entry["directory"], entry["file"])),
                                entry)
    return commands


def tidy(database, source):
    command = ["clang-tidy", "--quiet", "-p", database, "--extra-arg=-Wno-unknown-warning-option",
               source]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    return done.stdout + done.stderr if done.returncode else ""


def main(build, *files):
    sources = [os.path.realpath(file) for file in files if file.endswith(".c")]
    sources.sort(key=os.path.getsize, reverse=True)
    with tempfile.TemporaryDirectory() as database:
        with open(os.path.join(database, "compile_commands.json"), "w", encoding="utf-8") as file:
            json.dump(list(first_commands(build).values()), file)
        with concurrent.futures.ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            findings = "".join(pool.map(lambda source: tidy(database, source), sources))
    sys.stdout.write(findings)
    return 1 if findings else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
