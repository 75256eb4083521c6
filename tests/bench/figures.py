# SPDX-License-Identifier: BSD-3-Clause
"""Every sample that a run took, as it is saved in JSON."""
import collections
import json
import statistics
import sys

Key = collections.namedtuple("Key", "fabric measure series size")


class Results:
    def __init__(self):
        self.samples = {}
        self.hosts = {}
        self.notes = []
        self.failed = False

    def add(self, fabric, measure, series, size, value):
        self.samples.setdefault(Key(fabric, measure, series, size), []).append(value)

    def note(self, text, failed=False):
        self.failed |= failed
        if text not in self.notes:
            self.notes.append(text)
            print(text, file=sys.stderr, flush=True)

    def median(self, key):
        return statistics.median(self.samples[key])

    def spread(self, key):
        """The interquartile range, as a share of the median."""
        if len(self.samples[key]) < 2 or self.median(key) == 0:
            return None
        low, median, high = statistics.quantiles(self.samples[key], method="inclusive")
        return (high - low) / median

    def fabrics(self):
        """The timed ones come first, and near comes before far."""
        return sorted({key.fabric for key in self.samples}, key=lambda name: (
            not name.startswith("shm"), name != "soft-roce", name.endswith("far"), name))

    def keys(self, fabric, measure):
        return [key for key in self.samples if (key.fabric, key.measure) == (fabric, measure)]

    def best(self, fabric, measure, prefix, size):
        """Of the series that start with `prefix`, the one with the best median; or None."""
        keys = [key for key in self.keys(fabric, measure)
                if key.series.startswith(prefix) and key.size == size]
        return (max if measure == "rate" else min)(keys, key=self.median, default=None)

    def save(self, path):
        figures = [{**key._asdict(), "median": self.median(key), "samples": samples}
                   for key, samples in self.samples.items()]
        with open(path, "w", encoding="utf-8") as file:
            json.dump({"hosts": self.hosts, "notes": self.notes, "failed": self.failed,
                       "figures": figures}, file, indent=1)

    def load(self, path):
        with open(path, encoding="utf-8") as file:
            saved = json.load(file)
        self.hosts.update(saved["hosts"])
        self.notes += saved["notes"]
        self.failed |= saved["failed"]
        for figure in saved["figures"]:
            key = Key(*(figure[field] for field in Key._fields))
            self.samples.setdefault(key, []).extend(figure["samples"])
