# SPDX-License-Identifier: BSD-3-Clause
"""The SPDK example serves a malloc bdev to the block store's client."""
import os
import pathlib
import random
import re
import subprocess
import sys
import tempfile
import unittest

EXAMPLES = pathlib.Path(os.environ["O2_BUILD"], "app/examples")
CONFIG = pathlib.Path(os.environ["O2_SOURCE"], "app/examples/spdk/malloc.json")
BDEV_BYTES = 16392 * 512  # 128 of the store's blocks, and a short one
CPUS = sorted(os.sched_getaffinity(0))[:2]
SECONDS = 120
SEED = 1


def nid(host):
    """The process id keeps two runs apart."""
    return f"10.{os.getpid() >> 8 & 255}.{os.getpid() & 255}.{host}@o2ib"


class BdevServer(unittest.TestCase):
    def setUp(self):
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.scratch = pathlib.Path(scratch.name)

    def start(self, bdev):
        """SPDK gets two reactors, and needs no huge pages, PCI devices or shared files."""
        server = subprocess.Popen(
            [EXAMPLES / "spdk/bdev-server", "-N", nid(1), "-b", bdev, "--json", CONFIG,
             "-m", hex(sum(1 << cpu for cpu in CPUS)), "-s", "768", "--no-pci", "--iova-mode=va",
             "--env-context=--no-huge --legacy-mem", "--num-trace-entries=0",
             "--disable-cpumask-locks", "-r", self.scratch / "rpc.sock"],
            text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        self.addCleanup(server.__exit__, None, None, None)
        self.addCleanup(server.kill)
        return server

    def client(self, operation, path):
        return subprocess.run(
            [EXAMPLES / "blockstore-client", f"--lcores=0@({','.join(map(str, CPUS))})", "--",
             nid(2), nid(1), operation, path],
            text=True, capture_output=True, timeout=SECONDS, check=False)

    def write(self, data):
        (self.scratch / "original").write_bytes(data)
        return self.client("write", self.scratch / "original")

    def test_writes_are_read_back_through_every_reactor(self):
        data = random.Random(SEED).randbytes(BDEV_BYTES)
        server = self.start("Malloc0")
        before = []
        while (line := server.stdout.readline()) != "listening\n":
            self.assertTrue(line, "".join(before))
            before.append(line)

        self.assertIn("No space left", self.write(bytes(BDEV_BYTES + 512)).stderr)
        self.assertIn("Invalid argument", self.write(bytes(513)).stderr)
        for result in (self.write(data), self.client("read", self.scratch / "copy")):
            self.assertEqual(result.returncode, 0, result.stderr)
        self.assertTrue((self.scratch / "copy").read_bytes() == data, f"seed {SEED}")

        server.terminate()
        output = server.communicate(timeout=SECONDS)[0]
        self.assertEqual(server.returncode, 0, output)
        self.assertNotIn("ERROR", output)
        self.assertEqual(len(re.findall("served [1-9]", output)), len(CPUS), output)

    def test_an_unknown_bdev_is_named(self):
        server = self.start("Absent0")
        self.assertIn("bdev Absent0: No such device", server.communicate(timeout=SECONDS)[0])
        self.assertEqual(server.returncode, 1)


if __name__ == "__main__":
    if not (EXAMPLES / "spdk/bdev-server").exists():
        print("skipped: pkg-config found no SPDK when the build was configured")
        sys.exit(77)
    unittest.main()
