# SPDX-License-Identifier: BSD-3-Clause
"""Running programs on this host or the other, so that none outlives the run."""
import os
import shlex
import subprocess
import tempfile
import time

# Runs a command until it exits or its standard input closes. That also ends it if ssh breaks.
SUPERVISE = """exec 3<&0
"$@" </dev/null & program=$!
{ read -r _ <&3; kill $program; sleep 20; kill -KILL $program; } >/dev/null 2>&1 & watcher=$!
wait $program; status=$?
kill $watcher 2>/dev/null
exit $status"""
STOP_SECONDS = 30


class Program:
    """A running program. Leaving its `with` block stops it."""

    def __init__(self, host, words):
        self.title = f"{host.address}$ {shlex.join(words)}"
        command = ["sh", "-c", SUPERVISE, "sh", *words]
        self.files = [tempfile.TemporaryFile("a+b") for _ in ("stdout", "stderr")]
        try:
            # In a session of its own, it does not get the terminal's Ctrl-C ahead of us.
            self.process = subprocess.Popen(
                [*host.via, shlex.join(command)] if host.via else command, stdin=subprocess.PIPE,
                stdout=self.files[0], stderr=self.files[1], start_new_session=True)
        except OSError as error:
            raise SystemExit(f"first-hour: cannot run {error.filename}: {error.strerror}") from None

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()

    def text(self, index):
        fd = self.files[index].fileno()
        return os.pread(fd, os.fstat(fd).st_size, 0).decode(errors="replace")

    @property
    def output(self):
        return self.text(0)

    @property
    def transcript(self):
        return f"{self.title}\n{self.text(0)}{self.text(1)}exit status {self.process.poll()}\n"

    def await_output(self, phrase, seconds):
        """Returns whether the phrase appeared before the program ended or the time ran out."""
        deadline = time.monotonic() + seconds
        while phrase not in self.output:
            if self.process.poll() is not None or time.monotonic() > deadline:
                return False
            time.sleep(0.05)
        return True

    def wait(self, seconds):
        """Returns whether it succeeded in time. It has ended in any case."""
        try:
            return self.process.wait(seconds) == 0
        except subprocess.TimeoutExpired:
            return False
        finally:
            self.stop()

    def stop(self):
        """Sends SIGTERM if it still runs, and returns whether it exited with 0."""
        self.process.stdin.close()
        try:
            return self.process.wait(STOP_SECONDS) == 0
        except subprocess.TimeoutExpired:
            self.process.kill()
            return self.process.wait() == 0


class Host:
    """One end. `via` is the command that reaches it, or None for this host."""

    def __init__(self, address, build, via=None):
        self.address, self.build, self.via = address, build, via
        self.nid = f"{address}@o2ib"
        self.device = None  # known once a port has opened there
        self.drivers = []

    def start(self, *words):
        return Program(self, words)

    def run(self, *words, seconds=120):
        program = self.start(*words)
        program.succeeded = program.wait(seconds)
        return program
