# SPDX-License-Identifier: BSD-3-Clause
"""Damaged traffic is caught, and each failure gives one clear message and the right status."""

import os
import resource
import signal
import unittest
from pathlib import Path

from nodes import A, B, C, TAMPERED, TESTPMD, NodeTest, until


def tampered(harm):
    return {"program": TAMPERED, "env": {**os.environ, "O2_TAMPER": harm}}


class Verify(NodeTest):
    def assert_caught(self, process, fault):
        result = process.result(1)
        faults = {key: result[key] for key in ("corrupt", "lost", "repeated", "reordered")}
        self.assertEqual(faults, {**dict.fromkeys(faults, 0), fault: 1})
        self.assert_one_complaint(process, 1, f"1 {fault}")
        return result

    def check_put(self, harm, fault, size, delivered=100):
        server = self.node(A)
        client = self.client("--size", size, "--count", 100, "--verify", **tampered(harm))
        result = self.assert_caught(client, fault)
        self.assertEqual((result["completed"], result["delivered"]), (100, delivered))
        self.assert_caught(server.signal(), fault)

    def test_the_tampering_build_is_harmless_until_told(self):
        self.node(A)
        self.assert_intact(self.client("--count", 100, **tampered("")).result(), 100)

    def test_a_corrupted_put(self):
        self.check_put("corrupt:7", "corrupt", 8)
        self.check_put("corrupt:654321", "corrupt", "1m")

    def test_a_dropped_message(self):
        self.check_put("drop", "lost", 8, delivered=99)

    def test_a_repeated_message(self):
        self.check_put("repeat", "repeated", 8)
        self.check_put("repeat", "repeated", "64k")

    def test_a_reordered_message(self):
        self.check_put("reorder", "reordered", 8)

    def test_a_corrupted_get_or_echo(self):
        self.node(A, **tampered("corrupt:5000"))
        for options in ["--op", "get"], ["--pattern", "echo"]:
            client = self.client(*options, "--size", "64k", "--count", 10, "--verify")
            self.assert_caught(client, "corrupt")

    def test_the_last_word_is_read_without_verify(self):
        self.node(A)
        client = self.client("--size", "64k", "--count", 10, **tampered("corrupt:65535"))
        self.assert_caught(client, "corrupt")

    def test_a_lost_echo_does_not_hang_a_latency_run(self):
        self.node(A, **tampered("drop"))
        self.assert_caught(self.client("--latency", "--count", 10), "lost")


class Peers(NodeTest):
    def test_an_absent_peer(self):
        for op in "put", "lst-read":
            client = self.client("--wait", 0.3, "--op", op, "--size", "8,16")
            self.assert_one_complaint(client, 1, f"{A}: cannot reach it.*nobody listens")

    def test_the_others_run_when_one_peer_is_absent(self):
        self.node(A).ready()
        client = self.node(B, "--peer", f"{A},{C}", "--count", 20, "--wait", 0)
        self.assertEqual(client.result(1)["delivered"], 10)
        self.assert_one_complaint(client, 1, C)

    def test_a_peer_on_another_network(self):
        self.assert_one_complaint(self.node(B, "--peer", "192.0.2.1@o2ib7"), 1, "router")

    def test_a_peer_that_dies(self):
        for options in ["--size", "1m"], ["--latency"]:
            server = self.node(A)
            client, terminal = self.busy_client(*options)
            server.signal(signal.SIGKILL)
            result = client.result(1)
            self.assertEqual(result["sent"], result["completed"] + result["failed"])
            self.assertEqual(len(result["errors"]), 1)
            terminal.expect(f"o2-testpmd: {A}: ")

    def test_a_peer_that_freezes(self):
        server = self.node(A)
        client, _ = self.busy_client("--set", "timeout=3")
        server.signal(signal.SIGSTOP)
        self.assertRegex(client.result(1)["errors"][0], "deadline|time")

    def test_a_server_outlives_a_client_that_dies(self):
        server = self.node(A)
        client, _ = self.busy_client("--size", "256k")
        client.signal(signal.SIGKILL).wait(-signal.SIGKILL)
        self.assert_intact(self.client("--size", "256k", "--count", 100).result(), 100)
        self.assertEqual(server.signal().result()["lost"], 0)

    def test_interrupt_while_waiting_for_a_peer(self):
        client = self.client().ready().signal(signal.SIGINT)
        self.assertIn(client.popen.wait(60), (0, 1))
        self.assertEqual([result["sent"] for result in client.events("result")], [0])

    def test_a_nid_that_is_taken(self):
        self.node(A).ready()
        self.assert_one_complaint(self.node(A), 1, "already listens")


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
