# SPDX-License-Identifier: BSD-3-Clause
"""The release's o2-testpmd and today's exchange verified traffic on shm, with either as client."""
import released
from nodes import A, SIZES, TESTPMD, NodeTest, listed
from released import OLD_BUILD

OLD_TESTPMD = OLD_BUILD / "app/o2-testpmd"
COUNT = 40

# The sizes of each run, where it takes any, and its other options.
TRANSFERS = [*SIZES, 8192, 8193]
RUNS = [
    (TRANSFERS, "--op put"),
    (TRANSFERS, "--op get"),
    (TRANSFERS, "--op put --set packing=off"),
    (TRANSFERS, "--op put --pattern echo"),
    (TRANSFERS, "--op get --pattern both"),
    ([8, 65536], "--op put --latency"),
    ([1024, 1048576], "--op lst-read"),
    ([1024, 1048576], "--op lst-write"),
    ([], "--op lst-ping"),
    ([], "--op ping"),
    ([], "--op churn"),
]


class Nodes(NodeTest):
    def exchange(self, client, server):
        serving = self.node(A, "--verify", program=server)
        for sizes, options in RUNS:
            with self.subTest(options):
                size_option = ["--size", listed(sizes)] if sizes else []
                results = self.client(*options.split(), *size_option, "--count", COUNT, "--verify",
                                      program=client).results()
                self.assertEqual(len(results), len(sizes) or 1)
                for result in results:
                    self.assert_intact(result, COUNT * (2 if "both" in options else 1))
        with self.subTest("dial-race"):
            race = self.client("--op", "dial-race", "--count", 4, program=client)
            self.assert_intact(race.result(), 4)
        with self.subTest("a stream that fills packs and runs out of credits"):
            stream = self.client("--count", 100_000, "--verify", program=client)
            self.assert_intact(stream.result(), 100_000)
        served = serving.signal().result()
        self.assertEqual((served["corrupt"], served["counters"]["protocol_errors"]), (0, 0))

    def test_a_released_client_and_todays_server(self):
        self.exchange(OLD_TESTPMD, TESTPMD)

    def test_todays_client_and_a_released_server(self):
        self.exchange(TESTPMD, OLD_TESTPMD)

    def test_a_result_keeps_its_keys_and_counters(self):
        self.node(A)
        before, now = (self.client("--count", 1, program=program).result()
                       for program in (OLD_TESTPMD, TESTPMD))
        self.assertEqual(before.keys() - now.keys(), set())
        self.assertEqual(before["counters"].keys() - now["counters"].keys(), set())


if __name__ == "__main__":
    released.main()
