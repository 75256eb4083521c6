# SPDX-License-Identifier: BSD-3-Clause
"""Calls, and nodes with several rails."""

import os
import signal
import subprocess
import unittest

from nodes import A, B, C, D, TAMPERED, TESTPMD, NodeTest, listed


def tampered(harm):
    return {"program": TAMPERED, "env": {**os.environ, "O2_TAMPER": harm}}


class Calls(NodeTest):
    def test_every_kind_and_size(self):
        server = self.node(A)
        handled = 0
        for op, sizes, count in [("call", [0, 3, 8, 32, 3977, 1048576], 20), ("call", [32], 20000),
                                 ("call-read", [0, 100, 1048577], 10),
                                 ("call-write", [1, 65536, 5 << 20], 5)]:
            results = self.client("--op", op, "--size", listed(sizes), "--count", count,
                                  "--verify").results()
            self.assertEqual([result["size"] for result in results], sizes)
            for result in results:
                self.assert_intact(result, count)
                self.assertEqual(result["bytes"], count * result["size"])
            handled += count * len(sizes)
        self.assertEqual(server.signal().result()["delivered"], handled)

    def test_latency_is_the_whole_call(self):
        self.node(A)
        result = self.client("--op", "call-read", "--latency", "--count", 30, "--size", "64k",
                             "--working-set", "1m").result()
        self.assert_intact(result, 30)
        self.assertEqual((result["latency_kind"], result["latency_samples"]),
                         ("whole round trip", 30))

    def test_a_corrupted_byte_is_caught(self):
        self.node(A, **tampered("corrupt:5000"))
        for op in "call", "call-read", "call-write":
            client = self.client("--op", op, "--size", "64k", "--count", 4, "--verify",
                                 **tampered("corrupt:5000"))
            self.assertEqual(client.result(1)["corrupt"], 1, op)

    def test_a_server_that_dies(self):
        server = self.node(A)
        client, _ = self.busy_client("--op", "call", "--set", "timeout=3")
        server.signal(signal.SIGKILL)
        result = client.result(1)
        self.assertEqual(result["sent"], result["completed"] + result["failed"])
        self.assertIn("a call failed", result["errors"][0])


class Rails(NodeTest):
    def setUp(self):
        super().setUp()
        self.server = self.node(f"{A},{C}")

    def sender(self, *options, **how):
        return self.node(f"{B},{D}", "--peer", A, *options, **how)

    def test_both_rails_carry_traffic(self):
        for op in "put", "get", "call-write":
            result = self.sender("--op", op, "--size", "64k", "--count", 100, "--warmup", 0.1,
                                 "--verify").result()
            self.assert_intact(result, 100)
            self.assertEqual([(rail["nid"], rail["state"]) for rail in result["rails"]],
                             [(B, "up"), (D, "up")])
        for rail in self.server.signal().result()["rails"]:
            self.assertGreater(min(rail["rx_bytes"], rail["tx_bytes"]), 10 * 65536, rail)

    def test_every_pair_of_rails_is_tested(self):
        result = self.sender("--pattern", "rails", "--count", 10, "--rate", 100).result()
        self.assert_intact(result, 40)
        self.assertCountEqual([(pair["from"], pair["to"]) for pair in result["pairs"]],
                              [(B, A), (B, C), (D, A), (D, C)])

    def test_the_text_shows_each_pair_and_names_a_rail_without_a_partner(self):
        lonely = "198.51.100.9@o2ib9"
        done = subprocess.run([TESTPMD, "--driver", "shm", "--nid", f"{B},{lonely}", "--peer", A,
                               "--pattern", "rails", "--count", "10"],
                              capture_output=True, text=True, check=False)
        self.assertIn(f"{B} to {C}: ", done.stdout)
        self.assertIn(f"rail {lonely} is not tested", done.stderr)

    def test_the_bad_rail_is_named(self):
        result = self.sender("--pattern", "rails", "--count", 1, "--size", "16k",
                             **tampered(f"rail:{D}")).result(1)
        self.assertIn(D, result["bad_rails"])
        self.assertEqual([node["nid"] for node in result["failed_nodes"]], [D])


if __name__ == "__main__":
    unittest.main()
