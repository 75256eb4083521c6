# SPDX-License-Identifier: BSD-3-Clause
"""How each program is run and read. Each function returns one figure.

Rates are messages a second, and latencies are microseconds one way.
"""
import contextlib
import dataclasses
import json
import os
import random
import re
import shlex
import signal
import time

from hosts import Failure, Host, Process, run_pair


@dataclasses.dataclass
class Rig:
    """Two ends, and how long a figure takes. `pace` guesses the seconds that a message takes."""
    client: Host
    server: Host
    driver: str
    seconds: float
    pace: callable
    options: tuple = ()

    def iterations(self, size, latency=False):
        return max(int(self.seconds / self.pace(size, latency)), 5)

    def distance(self):
        """Nanoseconds between the two CPUs' caches, where that decides the figures."""
        if self.driver != "shm":
            return None
        return float(self.client.output(shlex.join([f"{self.client.build}/tests/bench/distance",
                                                    str(self.client.cpu), str(self.server.cpu)])))


def some_port():
    """Below the range that Linux hands out, so that nothing is likely to hold it."""
    return random.randrange(20000, 32000)


def testpmd(rig, host, *options):
    words = [f"{host.build}/app/o2-testpmd", "-l", host.cpu, "--", "--json", "--driver", rig.driver,
             "--nid", f"{host.address}@o2ib", *rig.options, *options]
    return Process(host, words, [f"O2_SHM_NAMESPACE=bench-{os.getpid()}"])


@contextlib.contextmanager
def testpmd_pair(rig, *options):
    with testpmd(rig, rig.server) as server:
        with testpmd(rig, rig.client, "--peer", f"{rig.server.address}@o2ib", "--wait", 60,
                     *options) as client:
            server.await_text('"ready"')
            yield server, client
        if server.running():
            server.send(signal.SIGTERM)
        server.finish()


def o2pmd(rig, size, *options):
    """As with UCX, a warm-up of a tenth keeps connecting and first touches out of the figure."""
    with testpmd_pair(rig, "--op", "put", "--size", size,
                      "--duration", rig.seconds, "--warmup", rig.seconds / 10,
                      *options) as (_, client):
        events = [json.loads(line) for line in client.finish()]
    for event in events:
        if event["event"] == "result" and event["size"] == size:
            return event["latency_us"]["p50"] if "--latency" in options else event["msgs_per_s"]
    raise Failure("o2-testpmd printed no result")


def o2pmd_idle(rig):
    """The share of a core that a node uses while its one connected peer is stopped."""
    with testpmd_pair(rig, "--duration", 60, "--rate", 100) as (server, client):
        client.await_text('"ready"')
        time.sleep(0.3 + rig.seconds)
        client.send(signal.SIGSTOP)
        time.sleep(rig.seconds / 2)
        before, start = server.cpu_seconds(), time.monotonic()
        time.sleep(min(5 * rig.seconds, 1))
        return (server.cpu_seconds() - before) / (time.monotonic() - start)


def ucx(rig, size, test):
    latency = test.endswith("_lat")
    count = rig.iterations(size, latency)
    environment = ["UCX_TLS=sm,self"] if rig.driver == "shm" else []
    target = "127.0.0.1" if rig.driver == "shm" else rig.server.address
    words = ["ucx_perftest", "-p", some_port(), "-t", test, "-s", size, "-n", count,
             "-w", count // 10 + 1]
    lines = run_pair(rig.server, rig.client, words, [*words, target, "-f", "-v"], environment)
    rows = [line.split(",") for line in lines if re.fullmatch(r"[\d., ]+", line)]
    if len(rows) != 1:
        raise Failure(f"ucx_perftest stopped early: {' '.join(lines[-1:])}")
    # Columns: iterations, then the median latency; the overall rate comes last.
    return float(rows[0][1] if latency else rows[0][-1])


def libfabric(rig, size):
    """fi_pingpong gives the mean, and has no rate test."""
    provider = ["-p", "shm", "-e", "rdm"] if rig.driver == "shm" else ["-p", "verbs", "-e", "msg"]
    target = "127.0.0.1" if rig.driver == "shm" else rig.server.address
    words = ["fi_pingpong", *provider, "-S", size, "-I", rig.iterations(size, True)]
    port = some_port()
    lines = run_pair(rig.server, rig.client, [*words, "-B", port], [*words, "-P", port, target])
    return float(lines[-1].split()[-2])


def perftest(rig, size, program):
    """Connects through rdma_cm, which finds the device and the GID as o2pmd does."""
    latency = program.endswith("_lat")
    words = [program, "-R", "-F", "-s", size, "-n", rig.iterations(size, latency),
             "-p", some_port(), *([] if latency else ["-N"])]
    lines = run_pair(rig.server, rig.client, words, [*words, rig.server.address])
    rows = [line.split() for line in lines if line.split()[:1] == [str(size)]]
    if not rows:
        raise Failure(f"{program} printed no result")
    # Columns: bytes, iterations, then t_min, t_max and the median; or two in MiB/s.
    return float(rows[0][4]) if latency else float(rows[0][3]) * 2**20 / size
