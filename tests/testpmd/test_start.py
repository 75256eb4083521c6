# SPDX-License-Identifier: BSD-3-Clause
"""Starting: EAL's defaults, and one clear message and the right status for each bad option."""

import os
import resource
import signal
import unittest
from pathlib import Path

from nodes import A, B, TESTPMD, NodeTest, until


class Usage(NodeTest):
    def test_bad_options(self):
        cases = [
            (["--nid", "192.0.2.300@o2ib"], "--nid.*192.0.2.300"),
            (["--peer", "server"], "--peer.*server"),
            (["--peer", f"{B},{B}"], "twice"),
            (["--peer", A], "itself"),
            (["--driver", "tcp"], "--driver.*tcp"),
            (["--op", "send"], "'send' is not one of put"),
            (["--size", "2m"], "from 0 to 1m"),
            (["--size", "8,,9"], "--size"),
            (["--size", "4g"], "--size"),
            (["--mix", "8:0"], "--mix"),
            (["--count", "-1"], "--count"),
            (["--count", "1.5"], "whole number"),
            (["--count", "1e30"], "--count"),
            (["--duration", "5m"], "--duration"),
            (["--duration", "nan"], "--duration"),
            (["--burst", "0"], "from 1 to 1024"),
            (["--set", "peer_credit=8"], "peer_credits"),
            (["--set", "peer_credits=256"], "255"),
            (["--set", "packing"], "NAME=VALUE"),
            (["--config", "/nonexistent.yaml"], "nonexistent.yaml"),
            (["--report", "/nonexistent/r.html"], "cannot write"),
            (["--op", "lst-read", "--size", 12], "multiples of 8"),
            (["--op", "get", "--pattern", "echo"], "echo"),
            (["--op", "call", "--size", "2m"], "only call-read and call-write"),
            (["--op", "get", "--portals"], "--portals works with"),
            (["--interleave", "--latency"], "--interleave works with"),
            (["--op", "call", "--working-set", "1g"], "--working-set works with"),
            (["--ports", 2, "--peer", B], "only serves"),
            (["--min-rate", 1, "--duration", 0.1], "give --peer"),
            (["--max-p99", 1, "--duration", 0.1], "give --peer"),
            (["--frobnicate"], "unknown option '--frobnicate'"),
            (["-l", "0"], "'-l'.*before '--'"),
            (["--size"], "needs a value"),
            (["extra"], "unexpected"),
        ]
        for options, message in cases:
            with self.subTest(options):
                node = self.node(A, *options)
                self.assert_one_complaint(node, 2, message)
                self.assertEqual(node.out, "")

    def test_no_nid(self):
        self.assert_one_complaint(self.start(TESTPMD), 2, "give --nid")

    @unittest.skipIf(any(Path("/sys/class/infiniband").glob("*")), "this host has an RDMA device")
    def test_no_device(self):
        for driver in "verbs", "mlx5":
            self.assert_one_complaint(self.node(A, "--driver", driver), 1, "no RDMA device")

    def test_too_few_descriptors(self):
        self.node(A)
        self.assert_one_complaint(self.client("--window", 9000), 1, "raise ntx")
        self.assert_one_complaint(self.client("--set", "ntx=1"), 1, "raise ntx")

    def test_output_that_cannot_be_written(self):
        with open("/dev/full", "w") as full:
            node = self.node(A, "--duration", 0.01, stdout=full)
        self.assert_one_complaint(node, 1, "cannot write")


class Eal(NodeTest):
    def defaults(self, *options, eal=(), **popen):
        node = self.node(A, "--duration", 0.01, *options, eal=eal, **popen).wait()
        return node.err.splitlines()[0]

    def test_defaults_fill_in_only_what_is_left_open(self):
        cpu = max(os.sched_getaffinity(0))
        line = self.defaults(preexec_fn=lambda: os.sched_setaffinity(0, [cpu]))
        self.assertRegex(line, rf"^EAL defaults: --lcores=0@\({cpu}\) .*--no-pci")
        line = self.defaults(eal=["-l", cpu, "-m", 64, "--no-huge"])
        self.assertNotRegex(line, "--lcores| -m|--no-huge")
        self.assertNotIn("--lcores", self.defaults(eal=["-c", hex(1 << cpu), "--in-memory"]))
        self.assertRegex(self.defaults(eal=["--no-huge", "--socket-mem=40,24"]), " -m64 ")

    def test_lcores_and_memory_from_the_configuration(self):
        cpu = max(os.sched_getaffinity(0))
        line = self.defaults("--set", f"data_lcores={cpu}", "--set", f"control_lcore={cpu}",
                             "--set", "memory_mb=48", "--set", "hugepages=off")
        self.assertIn(f"--lcores=0@{cpu},1@({cpu}) -m48 --no-huge", line)
        self.assert_one_complaint(self.node(A, "--set", "lcores=1023"), 2, "CPU 1023")

    def test_too_little_memory(self):
        for eal, options in [
            (["-m", 1], []),
            (["-m", 2**30], []),
            (["--huge-unlink", "-m", 2**30], []),
            (["--no-huge", "-m", 8], ["--set", "ntx=1000000"]),
        ]:
            with self.subTest(eal):
                self.assert_one_complaint(self.node(A, *options, eal=eal), 1, "memory")

    def test_a_bad_eal_option_leaves_standard_output_clean(self):
        node = self.node(A, eal=["--frobnicate"]).wait(2)
        self.assertIn("frobnicate", node.err)
        self.assertEqual(node.out, "")

    def test_a_malformed_eal_line_is_not_mended_by_the_defaults(self):
        env = {**os.environ, "RUNTIME_DIRECTORY": str(self.folder)}
        for eal, words in [
            (["stray"], "'stray' is not an EAL option"),
            (["--file-prefix"], "EAL refused its options"),
            (["-m"], "takes MiB, not ''"),
            (["-m", "64,64"], "takes MiB, not '64,64'"),
        ]:
            with self.subTest(eal):
                self.assertIn(words, self.node(A, eal=eal, env=env).wait(2).err)
        self.assertFalse((self.folder / "dpdk/rte/config").exists())

    def test_an_eal_failure_without_a_code_is_not_called_success(self):
        env = {**os.environ, "RUNTIME_DIRECTORY": str(self.folder)}
        node = self.node(A, eal=["--proc-type=secondary"], env=env).wait(1)
        self.assertIn("EAL did not start", node.err)
        self.assertNotIn("Success", node.err)

    def test_shm_needs_no_locked_memory(self):
        self.node(A)
        client = self.client("--size", "1m", "--count", 10,
                             preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_MEMLOCK, (0, 0)))
        self.assert_intact(client.result(), 10)

    def test_each_process_has_telemetry_and_leaves_nothing_behind(self):
        env = {**os.environ, "RUNTIME_DIRECTORY": str(self.folder)}
        nodes = [self.node(nid, env=env).ready() for nid in (A, B)]
        for node in nodes:
            until((self.folder / f"dpdk/o2pmd-{node.popen.pid}/dpdk_telemetry.v2").exists, "it")
        nodes[0].signal(signal.SIGKILL).wait(-signal.SIGKILL)
        nodes[1].signal().wait()
        self.assertEqual(list((self.folder / "dpdk").iterdir()), [])


if __name__ == "__main__":
    unittest.main()
