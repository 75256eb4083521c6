# SPDX-License-Identifier: BSD-3-Clause
"""Traffic between nodes on shm: the command-line contract, the operations and the patterns."""

import os
import re
import signal
import struct
import time
import unittest

from nodes import A, B, C, D, SIZES, TESTPMD, NodeTest, listed, until


class Contract(NodeTest):
    def test_json_events(self):
        server = self.node(A)
        client = self.client("--size", "8,4k", "--count", 1000, "--verify", "--burst", 7)
        results = client.results()
        self.assertEqual([result["size"] for result in results], [8, 4096])
        for result in results:
            self.assert_intact(result, 1000)
            self.assertEqual((result["driver"], result["op"]), ("shm", "put"))
            self.assertEqual(result["queue_depth"], 128)
            self.assertAlmostEqual(result["msgs_per_s"] * result["seconds"], 1000, 2)
            self.assertAlmostEqual(result["bytes_per_s"] / result["msgs_per_s"], result["size"], 2)
            latency = [result["latency_us"][key] for key in ("p50", "p99", "p999", "max")]
            self.assertTrue(0 < latency[0] and latency == sorted(latency), latency)
            self.assertGreaterEqual(result["counters"]["tx_messages"], 1000)
        (ready,) = client.events("ready")
        self.assertEqual((ready["nid"], ready["driver"]), (B, "shm"))
        served = server.signal().result()
        self.assertEqual((served["delivered"], served["bytes"]), (2000, 1000 * (8 + 4096)))
        self.assertEqual(client.complaints + server.complaints, [])

    def test_every_size_both_ways_at_each_depth(self):
        for depth in 2, 8, 255:
            server = self.node(A, "--set", "peer_credits=255")
            for op in "put", "get":
                with self.subTest(depth=depth, op=op):
                    client = self.client("--set", f"peer_credits={depth}", "--op", op, "--verify",
                                         "--pattern", "both", "--size", listed(SIZES),
                                         "--count", 300, "--window", 40)
                    results = client.results()
                    self.assertEqual([result["size"] for result in results], SIZES)
                    for result in results:
                        self.assert_intact(result, 600)
                        self.assertEqual(result["bytes"], 600 * result["size"])
                        self.assertEqual(result["queue_depth"], depth)
            server.signal().wait()

    def test_ten_million_small_messages(self):
        server = self.node(A)
        self.assert_intact(self.client("--count", "10m", "--verify").result(), 10_000_000)
        self.assertEqual(server.signal(signal.SIGINT).result()["delivered"], 10_000_000)

    def test_nodes_that_name_each_other_wait_for_the_slower(self):
        quick = self.node(A, "--peer", B, "--count", 1)
        slow = self.client("--count", 100, "--rate", 500, "--size", "8,64k")
        self.assert_intact(quick.result(), 1)
        for result in slow.results():
            self.assert_intact(result, 100)

    def test_a_server_ends_with_its_duration(self):
        self.assertEqual(self.node(A, "--duration", 0.1).result()["delivered"], 0)

    def test_the_two_commands_of_help_measure_latency(self):
        text = self.start(TESTPMD, "--help").wait().out
        commands = [line.split()[1:] for line in text.splitlines() if line.startswith("  o2-")]
        # The addresses are only names on shm, whatever devices this host has.
        _, client = (self.start(TESTPMD, *words, "--driver", "shm", *more)
                     for words, more in zip(commands, ([], ["--count", 100, "--wait", 60])))
        self.assertRegex(client.wait().out, r"half round trip\n.*p99.*\n +8 B +100 .* [num]s ")
        self.assertIn("peer_credits=128", text)


class Operations(NodeTest):
    def setUp(self):
        super().setUp()
        self.server = self.node(A)

    def test_latency_times_every_message_and_halves_it(self):
        for op in "put", "get":
            for result in self.client("--op", op, "--latency", "--size", "8,64k",
                                      "--count", 200).results():
                self.assert_intact(result, 200)
                self.assertEqual(result["latency_samples"], 200)
            # With one message, the run lasts its round trip and a little more.
            result = self.client("--op", op, "--latency", "--count", 1).result()
            self.assertLess(2 * result["latency_us"]["max"], 1e6 * result["seconds"])

    def test_echo(self):
        for result in self.client("--pattern", "echo", "--size", listed(SIZES), "--count", 200,
                                  "--verify").results():
            self.assert_intact(result, 200)
        self.assertEqual(self.server.signal().result()["sent"], 200 * len(SIZES))

    def test_small_echoes_and_replies_share_sends(self):
        for options in ["--pattern", "echo"], ["--op", "get"]:
            self.assert_intact(self.client(*options, "--count", 50000).result(), 50000)
        counters = self.server.signal().result()["counters"]
        self.assertIn(counters["tx_packs"], range(1, 100000 // 10))

    def test_acked_puts_portal_entries_and_working_sets(self):
        runs = ["set op put-ack", "set portals on", "set op put", "set portals off\nset submit direct",
                "set working-set 8m", "set op get"]
        script = self.folder / "commands"
        script.write_text("".join(f"{run}\nstart\nwait\n" for run in runs))
        results = self.client("--size", listed(SIZES), "--count", 40, "--verify",
                              "--cmdline-file", script).results()
        self.assertEqual(len(results), len(runs) * len(SIZES))
        for result in results:
            self.assert_intact(result, 40)
            self.assertEqual(result["bytes"], 40 * result["size"])
        self.assertEqual(results[0]["op"], "put-ack")

    def test_ping_and_selftest(self):
        self.assert_intact(self.client("--op", "ping", "--count", 50).result(), 50)
        self.assert_intact(self.client("--op", "lst-ping", "--count", 50).result(), 50)
        for op in "lst-read", "lst-write":
            for result in self.client("--op", op, "--size", "1k,1m", "--count", 20,
                                      "--verify").results():
                self.assert_intact(result, 20)
                self.assertEqual(result["latency_samples"], 20)
        served = self.server.signal().result()
        self.assertGreaterEqual(served["counters"]["rx_pings"], 50)
        self.assertEqual((served["delivered"], served["bytes"]), (130, 40 * (1024 + 1048576)))
        self.assertEqual(served["queue_depth"], 128)

    def test_a_selftest_load_is_bounded_by_default(self):
        result = self.client("--op", "lst-write", "--rate", 100).result()
        self.assert_intact(result)
        self.assertLessEqual(result["sent"], 201)

    def test_interrupt_drains_and_reports(self):
        for op in "put", "lst-write":
            client, _ = self.busy_client("--op", op, "--size", "64k,8")
            self.assert_intact(client.signal(signal.SIGINT).result())

    def test_churn_and_simultaneous_dials(self):
        churn = self.client("--op", "churn", "--count", 20).result()
        self.assert_intact(churn, 20)
        self.assertEqual(churn["counters"]["conns_established"], 21)
        self.assertEqual((churn["latency_kind"], churn["latency_samples"]), ("time to connect", 20))

        def the_peer_dialled_too():
            race = self.client("--op", "dial-race", "--count", 4).result()
            self.assert_intact(race, 4)
            return any(race["counters"][name] for name in ("accepts", "races_won", "races_lost"))

        until(the_peer_dialled_too, "a race")

    def test_a_mix_keeps_its_shares(self):
        result = self.client("--mix", "8:90,4k:9,1m:1", "--count", 5000, "--verify").result()
        self.assert_intact(result, 5000)
        self.assertEqual(result["mix"], [[8, 90], [4096, 9], [1048576, 1]])
        self.assertAlmostEqual(result["bytes"] / 5000 / result["size"], 1, delta=0.05)

    def test_an_offered_rate_is_timed_from_when_each_message_was_due(self):
        result = self.client("--rate", "1k", "--count", 200).result()
        self.assert_intact(result, 200)
        self.assertGreaterEqual(result["seconds"], 0.199)
        # No fabric meets this offer. All are due at once, so the last wait for the whole run.
        # Timed from their submission, no more than 20 could take a twentieth of it.
        result = self.client("--rate", "100g", "--count", 2000, "--window", 1).result()
        self.assertEqual(result["latency_samples"], 2000)
        self.assertGreater(result["latency_us"]["p99"], 0.05 * 1e6 * result["seconds"])

    def test_a_short_run_shows_the_rate_that_was_offered(self):
        # A loaded machine can only lower these rates, or leave the last messages unsent.
        for op in "put", "ping":
            result = self.client("--op", op, "--rate", 10, "--count", 2).result()
            self.assertLessEqual(result["msgs_per_s"], 10.0001)

        def exact():
            client = self.client("--rate", 10, "--duration", 0.3, "--min-rate", 10)
            status = client.popen.wait()
            (result,) = client.events("result")
            self.assertLessEqual(result["sent"], 3)
            self.assertLessEqual(result["msgs_per_s"], 10.0001)
            return (status, result["sent"]) == (0, 3)

        until(exact, "a run at exactly the offered rate")

    def test_a_rate_below_the_minimum_is_shown_to_be(self):
        error = self.client("--rate", 9.9, "--count", 1, "--min-rate", 10).result(1)["errors"][0]
        self.assertLess(float(re.search(r"(\S+) messages a second is below", error)[1]), 10)

    def test_a_bulk_rpc_is_timed_whole(self):
        result = self.client("--op", "lst-read", "--latency", "--count", 1).result()
        self.assertEqual(result["latency_kind"], "whole round trip")
        self.assertGreater(result["latency_us"]["max"], 0.75 * 1e6 * result["seconds"])

    def test_a_server_reports_all_that_it_served(self):
        self.client("--op", "get", "--size", "8,64k", "--count", 100).wait()
        self.client("--size", 16, "--count", 100).wait()
        served = self.server.signal().result()
        self.assertEqual((served["op"], served["size_is_mean"]), ("mixed", True))
        self.assertEqual(served["size"], (8 + 65536 + 16) // 3)
        self.assertGreaterEqual(served["counters"]["tx_bytes"], 100 * (8 + 65536))

    def test_warm_up_is_sent_but_not_counted(self):
        self.assert_intact(self.client("--warmup", 0.05, "--count", 10).result(), 10)
        self.assertGreater(self.server.signal().result()["delivered"], 10)

    def test_thresholds(self):
        self.client("--count", 100, "--min-rate", 0.1, "--max-p99", 1e9).wait()
        self.assert_one_complaint(self.client("--count", 100, "--min-rate", "900g"), 1,
                                  "below --min-rate")
        self.assert_one_complaint(self.client("--count", 100, "--max-p99", 0.001), 1,
                                  "above --max-p99")

    def test_set_overrides_config_wherever_it_stands(self):
        config = self.folder / "node.yaml"
        config.write_text("peer_credits: 16\npacking: off\n")
        result = self.client("--config", config, "--count", 5000).result()
        self.assertEqual((result["queue_depth"], result["counters"]["tx_packs"]), (16, 0))
        result = self.client("--set", "peer_credits=4", "--config", config, "--count", 1).result()
        self.assertEqual(result["queue_depth"], 4)

    def test_pcap(self):
        capture = self.folder / "run.pcap"
        self.client("--pcap", capture, "--count", 50, "--size", 3000).wait()
        data = capture.read_bytes()
        self.assertIn(struct.unpack("I", data[:4])[0], (0xA1B2C3D4, 0xA1B23C4D))
        self.assertGreater(len(data), 50 * 100)

    def test_an_idle_server_sleeps(self):
        self.client("--count", 1000).wait()
        before = self.server.cpu_seconds()
        time.sleep(1)
        # The aim is 1%. A loop that fails to sleep takes far more than this allows.
        self.assertLess(self.server.cpu_seconds() - before, 0.03)


class Lcores(NodeTest):
    def test_two_nodes_on_one_cpu(self):
        eal = ["--lcores", f"0@{min(os.sched_getaffinity(0))}"]
        self.node(A, eal=eal)
        self.assert_intact(self.client("--latency", "--count", 500, eal=eal).result(), 500)

    def test_arrangements(self):
        cpus = listed(os.sched_getaffinity(0))
        arrangements = [
            (f"(0-1)@({cpus})", ["--submit", "ring"]),
            (f"0@({cpus})", ["--set", "queues=2", "--set", "conns_per_peer=4"]),
            (f"(0-2)@({cpus})", ["--set", "queues=4"]),
            (None, ["--set", "queues=2", "--set", "clients=1"]),
        ]
        for lcores, options in arrangements:
            with self.subTest(lcores=lcores, options=options):
                eal = ["--lcores", lcores] if lcores else []
                servers = [self.node(nid, *options, eal=eal) for nid in (A, C)]
                client = self.node(B, "--peer", f"{A},{C}", "--pattern", "all-to-all", "--verify",
                                   "--mix", "8:50,4k:5,100k", "--count", 1000, *options, eal=eal)
                self.assert_intact(client.result(), 3000)
                for server in servers:
                    self.assertEqual(server.signal().result()["delivered"], 1000)


class Patterns(NodeTest):
    def test_many_peers_in_turn(self):
        server = self.node(A, "--ports", 3, "--set", "ntx=512")
        for op in "put", "get":
            result = self.node(D, "--peer", "192.0.2.[1-3]@o2ib", "--interleave", "--op", op,
                               "--count", 30000).result()
            self.assert_intact(result, 30000)
            self.assertEqual([pair["delivered"] for pair in result["pairs"]], [10000] * 3)
        self.assertEqual(server.signal().result()["delivered"], 60000)

    def test_who_sends_to_whom(self):
        nids = [A, B, C, D]
        for nid in nids[1:]:
            self.node(nid)
        everyone = {(x, y) for x in nids for y in nids if x != y}
        patterns = {
            "one-way": ({(x, y) for x, y in everyone if x == A}, 300),
            "incast": ({(x, y) for x, y in everyone if y == A}, 900),
            "both": ({pair for pair in everyone if A in pair}, 1200),
            "all-to-all": (everyone, 1200),
            "pairs": (everyone, 3600),
        }
        for pattern, (pairs, count) in patterns.items():
            with self.subTest(pattern):
                result = self.node(A, "--peer", "192.0.2.[2-4]@o2ib", "--pattern", pattern,
                                   "--count", 300, "--size", "8k", "--verify").result()
                self.assert_intact(result, count)
                self.assertCountEqual([(p["from"], p["to"]) for p in result["pairs"]], pairs)


if __name__ == "__main__":
    unittest.main()
