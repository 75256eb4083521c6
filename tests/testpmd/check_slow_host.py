# SPDX-License-Identifier: BSD-3-Clause
"""Real clusters of four processes on shm: one slow host is named every time, and no other ever."""

import os
import unittest

from nodes import A, B, C, D, TESTPMD, NodeTest

RUNS = int(os.environ.get("O2_RUNS", 20))


class SlowHost(NodeTest):
    def named(self, slow_rank):
        common = ["--driver", "shm", "--hosts", "192.0.2.[1-4]@o2ib", "--size", "64k",
                  "--duration", 0.03, "--json"]
        ranks = [self.start(TESTPMD, *common, "--rank", rank,
                            *(["--throttle", 2000] if rank == slow_rank else []))
                 for rank in (3, 2, 1, 0)]
        result = ranks[-1].result()
        for rank in ranks:
            rank.wait()
        return [host["nid"] for host in result["outliers"]] + result["slow_pairs"]

    def test_one_slow_host(self):
        self.assertEqual([self.named(run % 4) for run in range(RUNS)],
                         [[(A, B, C, D)[run % 4]] for run in range(RUNS)])

    def test_no_slow_host(self):
        self.assertEqual([self.named(None) for _ in range(RUNS)], [[]] * RUNS)


if __name__ == "__main__":
    unittest.main()
