#!/usr/bin/env python3
# SPDX-License-Identifier: BSD-3-Clause
"""check.py RESULTS NAME COMMAND...: runs a build or lint step, and shows its output if it fails.

A step is not a test, so it is recorded, and counted, only when it fails.
"""
import subprocess
import sys
import time

import results


def main(path, name, *command):
    start = time.monotonic()
    try:
        done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
                              text=True, errors="replace", check=False)
        status, output = done.returncode, done.stdout
    except OSError as error:
        status, output = 127, f"{error}\n"
    if status != 0:
        sys.stdout.write(output)
        results.record(path, name, "failed", f"exit status {status}")
    print(f"{name:<60} {'FAIL' if status else 'OK':<6} {time.monotonic() - start:7.2f}s")
    return 1 if status else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
