# SPDX-License-Identifier: BSD-3-Clause
"""Starting o2-testpmd processes, and reading what they print."""

import json
import os
import pty
import re
import select
import signal
import subprocess
import tempfile
import time
import unittest
import uuid
from html.parser import HTMLParser
from pathlib import Path

BUILD = Path(os.environ.get("O2_BUILD", Path(__file__).parents[2] / "build"))
TESTPMD = BUILD / "app/o2-testpmd"
TAMPERED = BUILD / "tests/testpmd/o2-testpmd-tampered"
DRIVER = os.environ.get("O2_DRIVER", "shm")
PATIENCE = int(os.environ.get("O2_PATIENCE", 120))  # Seconds.
A, B, C, D = (f"192.0.2.{n}@o2ib" for n in range(1, 5))
SIZES = [0, 1, 8, 3976, 3977, 65536, 1048576]


def listed(values):
    return ",".join(map(str, values))


def until(condition, what):
    """Wait until the condition yields something true, and return that."""
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.01)
    return value


class Process:
    """A program whose output goes to files, so that it never blocks."""

    def __init__(self, folder, command, **popen):
        stem = folder / uuid.uuid4().hex
        self.files = stem.with_suffix(".out"), stem.with_suffix(".err")
        with open(self.files[0], "w") as out, open(self.files[1], "w") as err:
            popen = {"stdin": subprocess.DEVNULL, "stdout": out, "stderr": err, **popen}
            self.popen = subprocess.Popen(list(map(str, command)), **popen)

    @property
    def out(self):
        return self.files[0].read_text()

    @property
    def err(self):
        return self.files[1].read_text(errors="replace")

    @property
    def complaints(self):
        """Standard error, without the lines that every start prints."""
        routine = re.compile("^EAL defaults:| is ready: |: serving until ")
        return [line for line in self.err.splitlines() if not routine.search(line)]

    def events(self, kind):
        events = map(json.loads, self.out.splitlines())
        return [event for event in events if event["event"] == kind]

    def ready(self):
        until(lambda: " is ready: " in self.err or self.popen.poll() is not None, "a node")
        assert self.popen.poll() in (None, 0), self.err
        return self

    def wait(self, status=0):
        found = self.popen.wait(PATIENCE)
        assert found == status, f"exit status {found}, not {status}:\n{self.out}{self.err}"
        return self

    def results(self, status=0):
        return self.wait(status).events("result")

    def result(self, status=0):
        (result,) = self.results(status)
        return result

    def signal(self, number=signal.SIGTERM):
        self.popen.send_signal(number)
        return self

    def cpu_seconds(self):
        tasks = Path(f"/proc/{self.popen.pid}/task").glob("*/schedstat")
        return sum(int(task.read_text().split()[0]) for task in tasks) / 1e9

    def close(self):
        if self.popen.poll() is None:
            self.signal(signal.SIGCONT).signal()  # mpirun must get to end its ranks.
            try:
                self.popen.wait(10)
            except subprocess.TimeoutExpired:
                self.popen.kill()
                self.popen.wait()


class Terminal:
    """The user's side of a pseudo-terminal."""

    def __init__(self):
        self.master, self.slave = pty.openpty()
        self.unread = ""

    def type(self, keys):
        os.write(self.master, keys.encode())

    def expect(self, pattern):
        """Read up to the pattern, and return its match."""

        def found():
            if select.select([self.master], [], [], 0)[0]:
                self.unread += os.read(self.master, 65536).decode()
            return re.search(pattern, self.unread, re.S)

        try:
            match = until(found, pattern)
        except AssertionError as error:
            raise AssertionError(f"{error} in:\n{self.unread}") from None
        self.unread = self.unread[match.end() :]
        return match

    def close(self):
        os.close(self.master)
        os.close(self.slave)


class Page(HTMLParser):
    """The tags and the text of a report."""

    def __init__(self, path):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(path.read_text())

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.text += data + " "

    def all(self, name):
        return [attributes for tag, attributes in self.tags if tag == name]


class NodeTest(unittest.TestCase):
    """Each test has a folder and an shm fabric of its own."""

    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)
        os.environ["O2_SHM_NAMESPACE"] = uuid.uuid4().hex[:16]

    def start(self, *command, **popen):
        process = Process(self.folder, command, **popen)
        self.addCleanup(process.close)
        return process

    def node(self, nid, *options, eal=(), program=TESTPMD, text=False, **popen):
        output = [] if text else ["--json"]
        common = ["--driver", DRIVER, "--nid", nid, "--wait", PATIENCE, *output]
        return self.start(program, *eal, "--", *common, *options, **popen)

    def client(self, *options, **how):
        """Node B, sending to node A."""
        return self.node(B, "--peer", A, *options, **how)

    def terminal(self):
        terminal = Terminal()
        self.addCleanup(terminal.close)
        return terminal

    def busy_client(self, *options):
        """A client that is in the middle of a run with no end."""
        terminal = self.terminal()
        client = self.client("--duration", 0, *options, stderr=terminal.slave)
        terminal.expect(r"msg/s, .*, [1-9]\d* delivered")
        return client, terminal

    def mpirun(self, *rank_options, common=()):
        """One rank for each list of options."""
        command = ["mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none"]
        command += ["--mca", "oob_tcp_if_include", "lo"]
        for options in rank_options:
            command += ["-np", 1, TESTPMD, "--driver", DRIVER, "--json", *common, *options, ":"]
        return self.start(*command[:-1])

    def assert_intact(self, result, count=None):
        self.assertEqual(result["errors"], [])
        self.assertGreater(result["sent"], 0)
        for key in "sent", "completed", "delivered":
            self.assertEqual(result[key], count or result["sent"], key)
        for key in "failed", "corrupt", "lost", "repeated", "reordered":
            self.assertEqual(result[key], 0, key)

    def assert_one_complaint(self, process, status, pattern):
        process.wait(status)
        self.assertEqual(len(process.complaints), 1, process.err)
        self.assertRegex(process.complaints[0], pattern)
