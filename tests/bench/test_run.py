#!/usr/bin/env python3
# SPDX-License-Identifier: BSD-3-Clause
"""The benchmark runs and reports truthfully. Nothing here depends on how fast anything is."""
import json
import os
import pathlib
import shutil
import subprocess
import sys
import tempfile
import unittest
import unittest.mock

import placement
import prepare
import targets
from figures import Results

RUN = pathlib.Path(__file__).with_name("run")
BRIEFLY = ["--rounds", "1", "--seconds", "0.005"]
RIVALS = {"ucx_perftest": "UCX tag_lat", "fi_pingpong": "libfabric"}


class Benchmark(unittest.TestCase):
    def setUp(self):
        self.out = pathlib.Path(tempfile.mkdtemp())
        self.addCleanup(shutil.rmtree, self.out)

    def bench(self, *words, status=0):
        done = subprocess.run([sys.executable, RUN, "--as-is", "--out", self.out, *words],
                              text=True, capture_output=True, check=False)
        self.assertEqual(done.returncode, status, done.stderr)
        return done

    def figures(self):
        saved = json.loads((self.out / "results.json").read_text())
        return {(figure["measure"], figure["series"], figure["size"]): figure["median"]
                for figure in saved["figures"]}

    def report_on(self, *figures, options=()):
        fields = "measure", "series", "size", "samples", "fabric"
        saved = {"hosts": {}, "notes": [], "failed": False,
                 "figures": [dict(zip(fields, (*figure, "shm"))) for figure in figures]}
        (self.out / "given.json").write_text(json.dumps(saved))
        return self.bench("--load", self.out / "given.json", *options).stdout

    def test_ratios_are_to_the_better_rival_and_misses_show(self):
        report = self.report_on(
            ("rate", "o2pmd", 8, [30e6, 10e6, 90e6]), ("rate", "UCX tag_bw", 8, [10e6]),
            ("rate", "UCX ucp_am_bw", 8, [5e6]), ("rate", "o2pmd", 64, [9e6]),
            ("rate", "UCX ucp_am_bw", 64, [6e6]), ("latency", "o2pmd", 8, [0.19]),
            ("latency", "UCX tag_lat", 8, [0.4]), ("latency", "UCX ucp_am_lat", 8, [0.2]))
        self.assertIn("| UCX tag_bw: 10.0 M/s | 3.00 | ≥ 5 | **no** |", report)
        self.assertIn("| UCX ucp_am_lat: 0.200 µs | 0.95 | ≤ 1 | yes |", report)
        if shutil.which("gnuplot"):
            self.assertIn("UCX ucp_am_bw", (self.out / "shm-rate.svg").read_text())

    def test_a_row_compares_like_placements_and_goes_into_a_page(self):
        page = self.out / "page.md"
        page.write_text("before\n<!-- measured -->\nstale\n<!-- end measured -->\nafter\n")
        self.report_on(("rate", "o2pmd, GET", 8, [30e6], "shm, 40 ns"),
                       ("rate", "UCX tag_bw", 8, [10e6] * 3, "shm, 40 ns"),
                       ("rate", "o2pmd, GET", 8, [2e6] * 2, "shm, 300 ns"),
                       ("rate", "UCX tag_bw", 8, [2e6] * 2, "shm, 300 ns"),
                       options=("--update", page))
        self.assertRegex(page.read_text(), r"(?s)^before\n.*\| shm, 300 ns \| 8 B GET .*\nafter\n$")
        self.assertIn("| 1.00 | ≥ 1.5 | **no** | 3.00 at 40 ns |", page.read_text())
        self.assertNotIn("stale", page.read_text())

    def test_the_newest_ucx_is_chosen_wherever_it_is_on_the_path(self):
        folders = [self.out / version for version in ("1.9.0", "1.22.1", "1.13.1")]
        for folder in folders:
            folder.mkdir()
            (folder / "ucx_perftest").touch()
            (folder / "ucx_info").write_text(f"#!/bin/sh\necho '# Version {folder.name}'\n")
            (folder / "ucx_info").chmod(0o755)
        results = Results()
        with unittest.mock.patch.dict(os.environ, PATH=os.pathsep.join(map(str, folders))):
            found = prepare.newest_ucx(self.out, results, may_install=False)
        self.assertEqual((found, results.hosts), (f"{folders[1]}/ucx_perftest", {"UCX": "1.22.1"}))

    def test_placements_are_kept_apart_only_if_they_differ(self):
        def names(*distances):
            samples = [placement.Sample(None, 8, 0, distance, distance) for distance in distances]
            return {name: len(group) for name, group in placement.group("shm", samples).items()}

        self.assertEqual(names(60, 45, 70, 100), {"shm": 4})
        self.assertEqual(names(60, 250, 56, 230, 270), {"shm, 58 ns": 2, "shm, 250 ns": 3})
        self.assertEqual(names(*[60] * 9, 100, 170, *[260] * 9),
                         {"shm, 60 ns": 10, "shm, 260 ns": 10})
        self.assertEqual(names(*[33] * 2, *[120] * 9, *[380] * 4),
                         {"shm, 33 ns": 2, "shm, 120 ns": 9, "shm, 380 ns": 4})
        self.assertFalse(placement.steady(placement.Sample(None, 8, 0, 60, 250)))

    @unittest.skipIf(len(os.sched_getaffinity(0)) < 2, "it takes two CPUs")
    def test_every_program_runs_on_shm(self):
        self.bench("shm", "memory", *BRIEFLY, "--sizes", "8,32,1048576", "--working-set", "4",
                   "--only", "^o2pmd|tag_lat|libfabric|memcpy")
        figures = self.figures()
        for target in targets.TARGETS["shm"] + targets.TARGETS["memory"]:
            if target.size in (8, 32, 1048576) and target.series != "o2pmd, routed":
                self.assertGreater(figures[target.measure, target.series, target.size], 0)
        for series in "o2pmd", *(name for tool, name in RIVALS.items() if shutil.which(tool)):
            self.assertGreater(figures["latency", series, 8], 0)
        self.assertIn(("idle", "o2pmd", 0), figures)

    def test_a_failure_of_ours_fails_the_run(self):
        done = self.bench("cards", *BRIEFLY, "--measures", "idle", "--cpus", "0,0", "--shell", "sh",
                          "--server=-c", "--addresses", "192.0.2.1,192.0.2.2", "--driver", "none",
                          status=1)
        self.assertIn("o2-testpmd did not start", done.stdout)

    def test_bad_usage_is_explained(self):
        self.assertIn("--addresses", self.bench("cards", "--cpus", "0,1", status=2).stderr)
        self.assertIn("powers of two", self.bench("shm", "--sizes", "9", status=2).stderr)
        self.assertIn("holds no results", self.bench("--load", RUN, status=1).stderr)


if __name__ == "__main__":
    unittest.main()
