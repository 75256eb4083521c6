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


def two_clusters(distances):
    """Otsu's cut, on logarithms. Looking for a gap fails once a few readings fall in between."""
    logs = [math.log(distance) for distance in distances]
    cut = max(range(1, len(logs)), key=lambda cut: cut * (len(logs) - cut) *
              (statistics.fmean(logs[cut:]) - statistics.fmean(logs[:cut])) ** 2)
    return distances[:cut], distances[cut:]


def group(fabric, samples):
    """Returns {name: samples}: all under the fabric's name, or split into near and far."""
    distances = sorted(sample.before for sample in samples if sample.before is not None)
    if len(distances) < 2:
        return {fabric: samples}
    near, far = two_clusters(distances)
    if statistics.median(far) < APART * statistics.median(near):
        return {fabric: samples}
    return {f"{fabric}, near": [sample for sample in samples if sample.before < far[0]],
            f"{fabric}, far": [sample for sample in samples if sample.before >= far[0]]}
