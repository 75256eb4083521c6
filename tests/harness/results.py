# SPDX-License-Identifier: BSD-3-Clause
"""The results file of tests/run.sh: one JSON object for each test."""
import json


def record(path, name, outcome, why=""):
    """Adds a test whose outcome is "passed", "failed" or "skipped"."""
    with open(path, "a", encoding="utf-8") as file:
        file.write(json.dumps({"name": name, "outcome": outcome, "why": why}) + "\n")


def load(path):
    with open(path, encoding="utf-8", errors="replace") as file:
        return [json.loads(line) for line in file]
