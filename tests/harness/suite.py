#!/usr/bin/env python3
# SPDX-License-Identifier: BSD-3-Clause
"""suite.py RESULTS BUILD OPTION...: runs "meson test", and records what became of each test."""
import os
import pathlib
import re
import subprocess
import sys

import results

# Left out of the output: progress of the build, and totals, which tests/run.sh gives once.
NOISE = re.compile(r"\[\d+/\d+\] |ninja: (Entering|no work)|Full log|\s*$|"
                   r"(Ok|Expected Fail|Fail|Unexpected Pass|Skipped|Ignored|Timeout): +\d")

# Parts that a passing test left out: a guest's job, or a cmocka case after a line that says why.
SKIPPED_PART = re.compile(r"^SKIP (?P<job>.+?): (?P<job_why>.*)|"
                          r"^(?P<case_why>[^[\n].*)\n\[  SKIPPED \] (?P<case>\w+)$", re.M)


def last_words(test):
    """A test that skips itself says why as the last thing that it prints."""
    lines = (test.get("stdout", "") + test.get("stderr", "")).strip().splitlines()
    return lines[-1] if lines else ""


def judge(test):
    if test["result"] == "OK":
        return "passed", ""
    if test["result"] != "SKIP":
        return "failed", f"{test['result']}, exit status {test['returncode']}"
    why = last_words(test)
    return ("skipped", why) if why else ("failed", "it skipped itself without saying why")


def main(path, build, *options):
    base = f"run-{os.getpid()}"
    command = ["meson", "test", "-C", build, "--print-errorlogs", "--logbase", base, *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True,
                          errors="replace") as meson:
        for line in meson.stdout:
            if not NOISE.match(line):
                print(line, end="", flush=True)

    # Meson adds the name of a wrapper to that of the log.
    logs = pathlib.Path(build, "meson-logs").glob(f"{base}*.json")
    log = max(logs, key=os.path.getmtime, default=None)
    tests = results.load(log) if log else []
    label = os.path.basename(build)
    outcomes = [judge(test) for test in tests]
    for test, outcome in zip(tests, outcomes):
        results.record(path, f"{label}: {test['name']}", *outcome)
        for part in SKIPPED_PART.finditer(test.get("stdout", "") if test["result"] == "OK" else ""):
            results.record(path, f"{label}: {test['name']}: {part['job'] or part['case']}",
                           "skipped", part["job_why"] or part["case_why"])

    if not any(outcome == "failed" for outcome, _ in outcomes) and (meson.returncode or not tests):
        why = f"meson exited with {meson.returncode} after {len(tests)} tests"
        results.record(path, f"{label}: {' '.join(options[:2])}", "failed", why)
    return meson.returncode


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
