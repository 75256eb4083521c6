# SPDX-License-Identifier: BSD-3-Clause
"""Runs o2ctl and nodes in a runtime directory of the test's own, so that they see no others."""
import json
import os
import random
import signal
import subprocess
import tempfile
import unittest
from pathlib import Path

BUILD = Path(os.environ["O2_BUILD"])
SOURCE = Path(os.environ["O2_SOURCE"])
O2CTL = BUILD / "app/o2ctl"
TESTPMD = [BUILD / "app/o2-testpmd", "--no-huge", "-m", "256", "--", "--json"]
PATIENCE = 60


class Case(unittest.TestCase):
    maxDiff = None

    def setUp(self):
        scratch = tempfile.TemporaryDirectory(prefix="o2ctl-")
        self.addCleanup(scratch.cleanup)
        self.scratch = Path(scratch.name)
        self.env = dict(os.environ, RUNTIME_DIRECTORY=scratch.name)
        # On shm, a network of its own keeps this test apart from any other.
        self.net = f"o2ib{random.SystemRandom().randrange(1, 65535)}"
        self.prefix = f"10.{os.getpid() >> 8 & 255}.{os.getpid() & 255}"

    def nid(self, host):
        return f"{self.prefix}.{host}@{self.net}"

    def run_program(self, *command, status=0, **options):
        done = subprocess.run([str(word) for word in command], env=self.env, text=True,
                              errors="replace", capture_output=True, timeout=PATIENCE,
                              check=False, **options)
        self.assertEqual(done.returncode, status, done.stdout + done.stderr)
        return done

    def ctl(self, *words, **options):
        return self.run_program(O2CTL, *words, **options)

    def ctl_json(self, *words, **options):
        return json.loads(self.ctl(*words, "--json", **options).stdout)

    def start(self, *command):
        """Returns once the program has printed its first line."""
        process = subprocess.Popen([str(word) for word in command], env=self.env, text=True,
                                   stdout=subprocess.PIPE)
        self.addCleanup(self.stop, process)
        self.assertIn("ready", process.stdout.readline())
        return process

    def node(self, host, *options):
        return self.start(*TESTPMD, "--driver", "shm", "--nid", self.nid(host), *options)

    def send(self, host, peer, *options):
        self.run_program(*TESTPMD, "--driver", "shm", "--nid", self.nid(host),
                         "--peer", self.nid(peer), *options)

    @staticmethod
    def stop(process):
        if process.stdout.closed:
            return
        process.send_signal(signal.SIGCONT)
        process.terminate()
        try:
            process.communicate(timeout=PATIENCE)
        finally:
            process.kill()


class FileCase(Case):
    """Passes files to o2ctl config check."""

    def write(self, content):
        path = self.scratch / "node.yaml"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def settings(self, content, *words):
        return self.ctl_json("config", "check", self.write(content), *words)

    def expect(self, content, *words, **expected):
        settings = self.settings(content, *words)
        self.assertEqual({name: settings[name] for name in expected}, expected)

    def refused(self, content, *parts):
        with self.subTest(content=content[:60]):
            done = self.ctl("config", "check", self.write(content), status=2)
            self.assertEqual(done.stdout, "")
            for part in parts:
                self.assertIn(part, done.stderr)
