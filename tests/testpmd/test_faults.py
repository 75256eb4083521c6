# SPDX-License-Identifier: BSD-3-Clause
"""Damaged traffic is caught, and a peer that fails gives one clear message and exit status 1."""

import os
import signal
import unittest

from nodes import A, B, C, TAMPERED, NodeTest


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

    def test_a_corrupted_put_in_a_portal_entry(self):
        self.node(A)
        self.assert_caught(self.client("--portals", "--count", 9, **tampered("corrupt:7")), "corrupt")

    def test_a_get_that_fails_is_not_delivered(self):
        server = self.node(A, **tampered("fail"))
        client = self.client("--op", "get", "--size", "64k", "--count", 2, "--window", 1)
        self.assertEqual(client.result(1)["delivered"], 1)
        served = server.signal().result()
        self.assertEqual((served["delivered"], served["bytes"], served["failed"]), (1, 65536, 1))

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


if __name__ == "__main__":
    unittest.main()
