# SPDX-License-Identifier: BSD-3-Clause
"""The programs of app/examples, between processes on shm."""
import itertools
import os
import pathlib
import random
import re
import signal
import subprocess
import tempfile
import time
import unittest

from installed import BUILD, SOURCE

BLOCK = 65536
SECONDS = 120
SEED = 1
CPUS = ",".join(map(str, sorted(os.sched_getaffinity(0))))
hosts = itertools.count(1)


def new_nid():
    """Consecutive NIDs have different home queues. The process id keeps two runs apart."""
    return f"10.{os.getpid() >> 8 & 255}.{os.getpid() & 255}.{next(hosts)}@o2ib"


class Example(unittest.TestCase):
    def start(self, name, *arguments):
        process = subprocess.Popen([BUILD / "app/examples" / name, *arguments], text=True,
                                   stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        self.addCleanup(process.__exit__, None, None, None)
        self.addCleanup(process.kill)
        return process

    def listening(self, process):
        before = list(itertools.takewhile(lambda line: line != "listening\n", process.stderr))
        self.assertIsNone(process.poll(), before)
        return process

    def finish(self, process, status=0):
        output, errors = process.communicate(timeout=SECONDS)
        self.assertEqual(process.returncode, status, output + errors)
        return output + errors


class Hello(Example):
    def test_a_greeting_is_printed_and_acknowledged(self):
        here, there = new_nid(), new_nid()
        receiver = self.listening(self.start("hello", there))
        self.assertIn("delivered", self.finish(self.start("hello", here, there)))
        self.assertIn(f"{here} says: hello, world\n", self.finish(receiver))

    def test_failures_name_their_cause(self):
        self.assertIn("listens", self.finish(self.start("hello", new_nid(), new_nid()), 1))
        self.assertIn("nonsense", self.finish(self.start("hello", "nonsense"), 1))
        self.assertIn("usage", self.finish(self.start("hello"), 1))


class Objects(Example):
    def setUp(self):
        self.nid = new_nid()
        self.server = self.start("objects-server", self.nid)
        while b"listens" in self.client("fetch", "0", status=1).stderr:
            self.assertIsNone(self.server.poll())

    def client(self, *arguments, data=b"", status=0):
        run = subprocess.run([BUILD / "app/examples/objects-client", new_nid(), self.nid,
                              *arguments], input=data, capture_output=True, timeout=SECONDS)
        self.assertEqual(run.returncode, status, run.stderr)
        return run

    def test_an_object_comes_back_intact_and_is_written_once(self):
        data = random.Random(SEED).randbytes(5000001)
        self.client("store", "65535", data=data)
        self.assertIn(b"exists", self.client("store", "65535", data=b"other", status=1).stderr)
        self.assertTrue(self.client("fetch", "65535").stdout == data, f"seed {SEED}")
        self.assertIn(b"No such", self.client("fetch", "1", status=1).stderr)
        self.assertIn(b"usage", self.client("fetch", "65536", status=1).stderr)

    def test_it_has_at_most_100_lines(self):
        files = list(SOURCE.glob("app/examples/objects/*"))
        self.assertEqual(len(files), 2)
        self.assertLessEqual(sum(len(file.read_text().splitlines()) for file in files), 100)


class BlockStore(Example):
    def setUp(self):
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.store, self.original, self.copy = (pathlib.Path(scratch.name, name)
                                                for name in ("store", "original", "copy"))
        self.nid = new_nid()

    def server(self):
        return self.listening(self.start("blockstore-server", f"--lcores=(0-1)@({CPUS})", "--",
                                         self.nid, self.store))

    def client(self, operation, path):
        return self.start("blockstore-client", f"--lcores=(0-2)@({CPUS})", "--", new_nid(),
                          self.nid, operation, path)

    def fill(self, path, length):
        path.write_bytes(random.Random(SEED).randbytes(length))

    def assert_same(self, one, other):
        self.assertTrue(one.read_bytes() == other.read_bytes(), f"seed {SEED}")

    def test_a_file_comes_back_intact_through_every_lcore(self):
        self.fill(self.original, 100 * BLOCK + 1234)
        server = self.server()
        for operation, path in (("write", self.original), ("read", self.copy)):
            blocks = re.findall(r"moved ([1-9]\d*)", self.finish(self.client(operation, path)))
            self.assertEqual((len(blocks), sum(map(int, blocks))), (3, 101))
        self.assert_same(self.original, self.copy)
        server.terminate()
        self.assertEqual(len(re.findall("served [1-9]", self.finish(server))), 2)

    def restart_midway(self, operation, path, growing):
        server = self.server()
        client = self.client(operation, path)
        while client.poll() is None and not (growing.exists() and growing.stat().st_size):
            time.sleep(0.0005)
        server.send_signal(signal.SIGKILL)
        server.wait()
        self.server()
        return re.search("with [1-9]", self.finish(client))

    def survives_a_restart(self, operation, source, sink):
        """A copy that ends before the kill proves nothing, so it is repeated with more data."""
        for blocks in (256, 1024, 4000):
            self.nid = new_nid()
            self.fill(source, blocks * BLOCK)
            sink.unlink(missing_ok=True)
            retried = self.restart_midway(operation, self.original, sink)
            self.assert_same(source, sink)
            if retried:
                return
        self.fail("the kill never interrupted the copy")

    def test_a_write_survives_a_server_restart(self):
        self.survives_a_restart("write", self.original, self.store)

    def test_a_read_survives_a_server_restart(self):
        self.survives_a_restart("read", self.store, self.original)

    def test_a_failure_of_the_store_reaches_the_client(self):
        self.fill(self.original, BLOCK)
        self.store.symlink_to("/dev/full")
        self.server()
        self.assertIn("No space left", self.finish(self.client("write", self.original), 1))


if __name__ == "__main__":
    unittest.main()
