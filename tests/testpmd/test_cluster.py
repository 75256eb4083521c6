# SPDX-License-Identifier: BSD-3-Clause
"""Runs under a launcher, and the HTML report."""

import os
import re
import shutil
import signal
import socket
import unittest

from nodes import A, B, C, D, TESTPMD, NodeTest, Page

HOSTS = "192.0.2.[1-4]@o2ib"


class Cluster(NodeTest):
    def rank(self, number, *options, hosts=HOSTS, tasks=4, **popen):
        """One task as srun starts it."""
        env = {**os.environ, "SLURM_PROCID": str(number), "SLURM_NTASKS": str(tasks)}
        return self.start(TESTPMD, "--driver", "shm", "--hosts", hosts, *options, env=env, **popen)

    @unittest.skipUnless(shutil.which("mpirun"), "Open MPI is not installed")
    def test_mpirun_names_the_throttled_rank(self):
        report = self.folder / "cluster.html"
        common = ["--hosts", HOSTS, "--count", 6, "--size", "4k", "--report", report]
        result = self.mpirun([], [], ["--throttle", 10], [], common=common).result()
        self.assert_intact(result, 12 * 6)
        self.assertEqual(result["pattern"], "pairs")
        worst = result["outliers"][0]
        self.assertEqual((worst["nid"], worst["rank"], worst["slow_to"]), (C, 2, "send"))
        self.assertEqual(worst["host"], socket.gethostname())
        self.assertLessEqual({"link_mbps", "error_counters", "device"}, worst.keys())
        page = Page(report)
        self.assertRegex(page.text, f"slow host, sends at .*{C}, rank 2")
        self.assertRegex(page.text, r"\d+\.\d+\.\d+ +DPDK \d")
        self.assertEqual(len(page.all("rect")), 12)

    def test_a_rank_that_never_starts_is_named_and_the_rest_run(self):
        options = ["--pattern", "all-to-all", "--count", 100]
        others = [self.rank(n, *options).ready() for n in (1, 3)]
        leader = self.rank(0, *options, "--wait", 2).wait(1)
        self.assertRegex(leader.out, f"8 B +300 .*\n(.*\n)* +failed node: {C}, rank 2")
        self.assert_one_complaint(leader, 1, f"rank 2, {C}: cannot reach it")
        for other in others:
            self.assertEqual(other.wait().out, "")

    def test_a_rank_that_dies_is_named(self):
        options = ["--pattern", "all-to-all", "--duration", 0, "--rate", "1k", "--json"]
        terminal = self.terminal()
        ranks = [self.rank(0, *options, tasks=3, stderr=terminal.slave)]
        ranks += [self.rank(n, *options, tasks=3) for n in (1, 2)]
        terminal.expect(r"[1-9]\d* delivered")
        ranks[1].signal(signal.SIGKILL).wait(-signal.SIGKILL)
        result = ranks[0].signal(signal.SIGINT).result(1)
        self.assertEqual([node["nid"] for node in result["failed_nodes"]], [B])
        self.assertGreater(result["delivered"], 0)
        ranks[2].wait()

    def test_incast_onto_a_node_that_is_not_a_rank(self):
        server = self.node(D)
        hosts = self.folder / "hosts"
        hosts.write_text(f"# rack 1\r\n{A}\r\n\r\n192.0.2.[2-3]@o2ib  # new\r\n", "utf-16")
        options = ["--peer", D, "--op", "lst-write", "--count", 30, "--verify", "--json"]
        ranks = [self.rank(n, *options, hosts=hosts, tasks=3) for n in range(3)]
        result = ranks[0].result()
        self.assert_intact(result, 90)
        self.assertCountEqual([(p["from"], p["to"]) for p in result["pairs"]],
                              [(A, D), (B, D), (C, D)])
        self.assertEqual(server.signal().result()["delivered"], 90)

    def test_host_lists_as_launchers_write_them(self):
        hosts = self.folder / "hosts"
        hosts.write_text("# Open MPI\nlocalhost slots=16\n127.0.0.2 slots=16 max_slots=32\n")
        for source in hosts, "localhost:4,127.0.0.[2-3]":
            ranks = [self.rank(n, "--count", 5, "--json", hosts=source, tasks=2) for n in range(2)]
            self.assertEqual([(host["nid"], host["name"]) for host in ranks[0].result()["hosts"]],
                             [("127.0.0.1@o2ib", "localhost"), ("127.0.0.2@o2ib", "127.0.0.2")])
            ranks[1].wait()

    def test_bad_host_lists(self):
        hosts = self.folder / "hosts"
        hosts.write_text(f"{A}\n192.0.2.300@o2ib\n")
        self.assert_one_complaint(self.rank(0, hosts=hosts), 2, "hosts:2: .*192.0.2.300")
        self.assert_one_complaint(self.rank(0, hosts=f"{A},{A}"), 2, "twice")
        self.assert_one_complaint(self.rank(0, tasks=5), 2, "5 ranks, and only 4 NIDs")
        self.assert_one_complaint(self.rank("x"), 2, "SLURM_PROCID")
        self.assert_one_complaint(self.rank(0, hosts=self.folder / "none"), 2, "none")
        self.assert_one_complaint(self.start(TESTPMD, "--hosts", HOSTS, env={}), 2, "mpirun")


class Report(NodeTest):
    def test_the_page_stands_alone_and_text_stays_text(self):
        self.node(A)
        report = self.folder / "<script>alert('&\"')<b>.html"
        results = self.client("--size", "8-64", "--count", 500, "--latency",
                              "--report", report).results()
        page = Page(report)
        self.assertIn(report.name.replace("'", "'\\''"), page.text)
        self.assertEqual(page.all("script") + page.all("b"), [])
        self.assertNotRegex(report.read_text(), r"\b(src|href)=|url\(|@import")
        self.assertEqual(len(page.all("svg")), 4)
        self.assertEqual(len(page.all("tr")), 1 + len(results) + 2)
        # The first line is the message rate: the fastest size is drawn highest.
        heights = [float(y) for y in re.findall(r",(\S+)", page.all("polyline")[0]["points"])]
        rates = [result["msgs_per_s"] for result in results]
        self.assertEqual(heights[rates.index(max(rates))], min(heights))
        self.assertEqual(len(heights), 4)

    def test_a_failed_run_is_reported_as_one(self):
        report = self.folder / "report.html"
        self.client("--wait", 0, "--report", report).wait(1)
        self.assertRegex(Page(report).text, f"Failed: +{A}: cannot reach it")
        self.assertNotIn("intact", Page(report).text)


if __name__ == "__main__":
    unittest.main()
