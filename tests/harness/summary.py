#!/usr/bin/env python3
# SPDX-License-Identifier: BSD-3-Clause
"""summary.py RESULTS: names each skip and failure with its reason, then counts the tests."""
import collections
import sys

import results


def main(path):
    tests = results.load(path)
    for outcome in ("skipped", "failed"):
        for test in tests:
            if test["outcome"] == outcome:
                print(f"{outcome.upper()} {test['name']}: {test['why']}")
    counts = collections.Counter(test["outcome"] for test in tests)
    if counts["skipped"]:
        print(f"{counts['skipped']} skipped")
    print(f"{counts['passed']} passed, {counts['failed']} failed")
    return 1 if counts["failed"] else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
