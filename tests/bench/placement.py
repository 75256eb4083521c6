# SPDX-License-Identifier: BSD-3-Clause
"""Keeping samples apart that were taken with the two CPUs at different distances.

A median over both kinds would say which kind a program happened to draw, not how fast it is.
"""
import collections

# Distances that differ by this factor are different placements.
APART = 2

# A job's figures, with the distance between the CPUs before and after it, or None.
Sample = collections.namedtuple("Sample", "job figures before after")


def steady(sample):
    return sample.before is None or 1 / APART < sample.before / sample.after < APART


def group(fabric, samples):
    """Returns {name: samples}: all under the fabric's name, or split at a clear gap."""
    distances = sorted(sample.before for sample in samples if sample.before is not None)
    low, high = max(zip(distances, distances[1:]), key=lambda pair: pair[1] / pair[0],
                    default=(1, 1))
    if high < APART * low:
        return {fabric: samples}
    return {f"{fabric}, near": [sample for sample in samples if sample.before <= low],
            f"{fabric}, far": [sample for sample in samples if sample.before >= high]}
