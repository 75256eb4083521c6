# SPDX-License-Identifier: BSD-3-Clause
"""Starting and ending the benchmark's processes, here or through a remote shell."""
import contextlib
import dataclasses
import os
import select
import shlex
import signal
import subprocess
import tempfile
import time

PATIENCE = 120

# Prints the command's process id, then runs it. Each line of input names a signal for it, and the
# end of input ends it, so nothing is left behind on a remote host if the benchmark is cut short.
KEEPER = """
exec 3<&0
sh -c 'echo $$; exec "$@"' sh "$@" </dev/null & child=$!
{ while read -r name; do kill -"$name" $child; done; kill -KILL $child; } <&3 >/dev/null 2>&1 &
wait $child
status=$?
kill $! 2>/dev/null
exit $status
"""


class Failure(Exception):
    """A measurement could not be made. The text says why."""


@dataclasses.dataclass
class Host:
    """One end of a benchmark: a CPU on this host, or on the one that `shell` reaches."""
    address: str
    cpu: int
    build: str
    shell: tuple = ()

    def command(self, words):
        words = [str(word) for word in words]
        return [*self.shell, shlex.join(words)] if self.shell else words

    def output(self, script):
        return subprocess.run(self.command(["sh", "-c", script]), stdout=subprocess.PIPE,
                              stdin=subprocess.DEVNULL, text=True, check=False).stdout

    def has(self, program):
        return self.output(f"command -v {shlex.quote(program)}") != ""

    @contextlib.contextmanager
    def file(self, text):
        """The path of a temporary file on this host that holds the text."""
        path = self.output(f'f=$(mktemp) && printf %s {shlex.quote(text)} >"$f" && echo "$f"')
        try:
            yield path.strip()
        finally:
            self.output(f"rm -f {shlex.quote(path.strip())}")


class Process:
    """A command pinned to its host's CPU. Leaving the `with` block ends it."""

    def __init__(self, host, words, environment=()):
        self.host = host
        self.name = os.path.basename(words[0])
        self.out = tempfile.TemporaryFile("a+", errors="replace")
        self.err = tempfile.TemporaryFile("a+", errors="replace")
        words = ["sh", "-c", KEEPER, "sh", "env", *environment, "taskset", "-c", host.cpu, *words]
        self.keeper = subprocess.Popen(host.command(words), stdin=subprocess.PIPE, stdout=self.out,
                                       stderr=self.err, bufsize=0)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.keeper.stdin.close()
        self.keeper.wait()
        self.out.close()
        self.err.close()

    def running(self):
        return self.keeper.poll() is None

    def text(self):
        self.out.seek(0)
        return self.out.read()

    def failure(self, what):
        self.err.seek(0)
        last = (self.text() + self.err.read()).strip().splitlines()[1:][-3:]
        return Failure(f"{self.name} {what}: {' / '.join(last)}")

    def await_text(self, wanted):
        deadline = time.monotonic() + PATIENCE
        while wanted not in self.text():
            if not self.running() or time.monotonic() > deadline:
                raise self.failure("did not start")
            time.sleep(0.005)

    def send(self, number):
        self.keeper.stdin.write(f"{signal.Signals(number).name[3:]}\n".encode())

    def finish(self):
        """Waits for it to succeed, and returns the lines that it printed."""
        # Popen.wait() with a time limit polls, which would disturb the measurement.
        with open(os.pidfd_open(self.keeper.pid), "rb", buffering=0) as handle:
            if not select.select([handle], [], [], PATIENCE)[0]:
                raise self.failure("hung")
        if self.keeper.wait() != 0:
            raise self.failure(f"exited with {self.keeper.returncode}")
        return self.text().splitlines()[1:]

    def cpu_seconds(self):
        pid = self.text().split()[0]
        lines = self.host.output(f"cat /proc/{pid}/task/*/schedstat").splitlines()
        if not lines:
            raise self.failure("has no scheduler statistics")
        return sum(int(line.split()[0]) for line in lines) / 1e9


def run_pair(server, client, server_words, client_words, environment=()):
    """Runs a tool whose server does not say when it listens, and returns the client's lines."""
    deadline = time.monotonic() + PATIENCE / 4
    with Process(server, server_words, environment) as listener:
        while True:
            time.sleep(0.03)
            with Process(client, client_words, environment) as caller:
                try:
                    return caller.finish()
                except Failure:
                    if not listener.running() or time.monotonic() > deadline:
                        raise
