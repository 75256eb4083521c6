# SPDX-License-Identifier: BSD-3-Clause
"""Every sample that a run took, as it is saved in JSON."""
import collections
import json
import statistics
import sys

Key = collections.namedtuple("Key", "fabric measure series size")


def size_text(size):
    for unit, scale in ("MiB", 1 << 20), ("KiB", 1 << 10):
        if size >= scale:
            return f"{size // scale} {unit}"
    return f"{size} B"


class Results:
    def __init__(self):
        self.samples = {}
        self.hosts = {}
        self.limits = {}  # on the instruction counts, by series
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
        """The timed ones come first, and nearer CPUs before farther ones."""
        return sorted({key.fabric for key in self.samples}, key=lambda name: (
            not name.startswith("shm"), name != "memory", name != "soft-roce", len(name), name))

    def keys(self, fabric, measure):
        return [key for key in self.samples if (key.fabric, key.measure) == (fabric, measure)]

    def best(self, fabric, measure, names, size):
        """Of the series with these names, the one with the best median; or None."""
        keys = [key for key in self.keys(fabric, measure)
                if key.series in names and key.size == size]
        return (max if measure == "rate" else min)(keys, key=self.median, default=None)

    def save(self, path):
        figures = [{**key._asdict(), "median": self.median(key), "samples": samples}
                   for key, samples in self.samples.items()]
        with open(path, "w", encoding="utf-8") as file:
            json.dump({"hosts": self.hosts, "notes": self.notes, "failed": self.failed,
                       "limits": self.limits, "figures": figures}, file, indent=1)

    def load(self, path):
        with open(path, encoding="utf-8") as file:
            saved = json.load(file)
        self.hosts.update(saved["hosts"])
        self.limits.update(saved.get("limits", {}))
        self.notes += saved["notes"]
        self.failed |= saved["failed"]
        for figure in saved["figures"]:
            key = Key(*(figure[field] for field in Key._fields))
            self.samples.setdefault(key, []).extend(figure["samples"])
