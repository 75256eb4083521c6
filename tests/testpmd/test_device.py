# SPDX-License-Identifier: BSD-3-Clause
"""Short runs on an RDMA device: the mlx5 model, or Soft-RoCE. O2_DRIVER names the driver."""

import shutil
import unittest

from nodes import A, B, C, DRIVER, SIZES, TESTPMD, NodeTest, listed


class Device(NodeTest):
    def test_every_operation(self):
        self.node(A)
        script = self.folder / "commands"
        runs = [f"set size {listed(SIZES)}\nset pattern both", "set op get",
                "set pattern one-way\nset size 64k\nset op lst-write", "set op churn",
                "set op put\nset size 8\nset latency on"]
        script.write_text("".join(f"{run}\nstart\nwait\n" for run in runs))
        client = self.client("--driver", "auto", "--count", 3, "--verify", "--cmdline-file", script)
        results = client.results()
        self.assertEqual(len(results), 2 * len(SIZES) + 3)
        for result in results:
            self.assert_intact(result, 6 if result["pattern"] == "both" else 3)
            self.assertEqual(result["driver"], DRIVER)


class Guest(NodeTest):
    def test_too_low_a_memlock_limit(self):
        node = self.start("prlimit", "--memlock=65536", "setpriv", "--bounding-set=-ipc_lock",
                          TESTPMD, "--driver", DRIVER, "--nid", B, "--duration", 0.1)
        self.assert_one_complaint(node, 1, "memlock|ulimit -l")

    @unittest.skipUnless(shutil.which("mpirun"), "Open MPI is not installed")
    def test_mpirun_names_the_throttled_rank(self):
        common = ["--hosts", "192.0.2.[1-4]@o2ib", "--pattern", "all-to-all", "--count", 12,
                  "--set", "peer_credits=8"]
        result = self.mpirun([], [], ["--throttle", 4], [], common=common).result()
        self.assert_intact(result, 48)
        worst = result["outliers"][0]
        self.assertEqual((worst["nid"], worst["device"]), (C, "rxe0"))
        self.assertGreater(worst["link_mbps"], 0)


if __name__ == "__main__":
    unittest.main()
