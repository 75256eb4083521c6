# SPDX-License-Identifier: BSD-3-Clause
"""Keeping samples apart that were taken with the two CPUs at different distances.

A median over both kinds would say which kind a program happened to draw, not how fast it is.
"""
import collections
import math
import statistics

# Distances that differ by this factor are different placements.
APART = 2

# A job's figure at one size, with the distance between the CPUs before and after it, or None.
Sample = collections.namedtuple("Sample", "job size figure before after")


def steady(sample):
    return sample.before is None or 1 / APART < sample.before / sample.after < APART


def clusters(distances):
    """Splits sorted distances at Otsu's cut, on logarithms, for as long as the halves lie apart.

    Looking for a gap instead would fail once a few readings fell in between.
    """
    if len(distances) < 2:
        return [distances]
    logs = [math.log(distance) for distance in distances]
    cut = max(range(1, len(logs)), key=lambda cut: cut * (len(logs) - cut) *
              (statistics.fmean(logs[cut:]) - statistics.fmean(logs[:cut])) ** 2)
    near, far = distances[:cut], distances[cut:]
    if statistics.median(far) < APART * statistics.median(near):
        return [distances]
    return clusters(near) + clusters(far)


def group(fabric, samples):
    """Returns {name: samples}: all under the fabric's name, or named by their distance too."""
    parts = clusters(sorted(sample.before for sample in samples if sample.before is not None))
    if len(parts) == 1:
        return {fabric: samples}
    return {f"{fabric}, {statistics.median(part):.0f} ns":
            [sample for sample in samples if part[0] <= sample.before <= part[-1]]
            for part in parts}
