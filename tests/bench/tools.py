# SPDX-License-Identifier: BSD-3-Clause
"""How each program is run and read.

Each function takes a rig and some sizes, and returns one figure for each size. Rates are messages
a second, and latencies are microseconds one way.
"""
import contextlib
import dataclasses
import functools
import json
import mmap
import os
import random
import re
import shlex
import signal
import time

from hosts import Failure, Host, Process, run_pair

MIB = 1 << 20

# The share of a sample's length that is run beforehand, uncounted.
WARM_UP = 0.3

# How often a bulk sample goes through its working set.
PASSES = 4


@dataclasses.dataclass
class Rig:
    """Two ends, and how long a sample takes. `pace` guesses the seconds that a message takes."""
    client: Host
    server: Host
    driver: str
    seconds: float
    pace: callable
    options: tuple = ()
    router: Host = None
    ucx_perftest: str = "ucx_perftest"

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


def node(rig, host, *options, nid=None, program="o2-testpmd"):
    words = [f"{host.build}/app/{program}", "-l", host.cpu, "--", "--json", "--driver", rig.driver,
             "--nid", nid or f"{host.address}@o2ib", *rig.options, *options]
    return Process(host, words, [f"O2_SHM_NAMESPACE=bench-{os.getpid()}"])


@contextlib.contextmanager
def serving(process):
    """Runs a node that serves until the block ends, and requires that it ends well."""
    with process:
        yield process
        if process.running():
            process.send(signal.SIGTERM)
        process.finish()


@contextlib.contextmanager
def testpmd_pair(rig, *options, ports=1):
    """With several ports, the server has that many NIDs in a row, and each is a peer."""
    network, first = rig.server.address.rsplit(".", 1)
    peers = f"{network}.[{first}-{int(first) + ports - 1}]" if ports > 1 else rig.server.address
    with serving(node(rig, rig.server, *(["--ports", ports] if ports > 1 else []))) as server:
        # Starting takes both a tenth of a second. This much lead spares the client a failed dial.
        time.sleep(0.02)
        with node(rig, rig.client, "--peer", f"{peers}@o2ib", "--wait", 60, *options) as client:
            server.await_text('"ready"')
            yield server, client


def timed(rig, sizes, ports=1):
    """Each connection's buffers fault in on first use, so the warm-up grows with their number."""
    return ["--size", ",".join(map(str, sizes)), "--duration", rig.seconds,
            "--warmup", rig.seconds * WARM_UP * ports]


def results_of(client, sizes):
    results = [event for event in map(json.loads, client.finish()) if event["event"] == "result"]
    if [result["size"] for result in results] != list(sizes):
        raise Failure("o2-testpmd did not print a result for each size")
    return results


def o2pmd_rate(rig, sizes, options=(), ports=1):
    with testpmd_pair(rig, *timed(rig, sizes, ports), *options, ports=ports) as (_, client):
        return [result["msgs_per_s"] for result in results_of(client, sizes)]


def o2pmd_latency(rig, sizes, options=(), scale=1):
    with testpmd_pair(rig, *timed(rig, sizes), "--latency", *options) as (_, client):
        return [scale * result["latency_us"]["p50"] for result in results_of(client, sizes)]


def o2pmd_routed(rig, sizes):
    """A PUT stream from the network o2ib to o2ib1, through an o2-router on a third CPU."""
    near, far = f"{rig.router.address}@o2ib", "198.51.100.1@o2ib1"
    server_nid = "198.51.100.2@o2ib1"
    with serving(node(rig, rig.router, nid=f"{near},{far}",
                      program="o2-router")) as router:
        router.await_text('"ready"')
        with serving(node(rig, rig.server, "--set", f"routes=o2ib:{far}", nid=server_nid)):
            with node(rig, rig.client, "--set", f"routes=o2ib1:{near}", "--peer", server_nid,
                      "--wait", 60, *timed(rig, sizes)) as client:
                return [result["msgs_per_s"] for result in results_of(client, sizes)]


def o2pmd_bulk(rig, sizes, op, working_set):
    """MiB a second through a working set, by messages of 1 MiB or by calls that move all of it.

    The first pass also maps the source into the sink's process, so there are several.
    """
    size = MIB if op == "put" else working_set
    with testpmd_pair(rig, "--op", op, "--working-set", working_set, "--size", size,
                      "--count", PASSES * working_set // size, "--duration", 60) as (_, client):
        return [results_of(client, [size])[0]["bytes_per_s"] / MIB] * len(sizes)


def o2pmd_idle(rig, _):
    """The share of a core that a node uses while its one connected peer is stopped."""
    with testpmd_pair(rig, "--duration", 60, "--rate", 100) as (server, client):
        client.await_text('"ready"')
        time.sleep(0.3 + rig.seconds)
        client.send(signal.SIGSTOP)
        time.sleep(rig.seconds / 2)
        before, start = server.cpu_seconds(), time.monotonic()
        time.sleep(min(5 * rig.seconds, 1))
        return [(server.cpu_seconds() - before) / (time.monotonic() - start)]


@functools.cache
def touched_pair(length):
    """A source and a sink in shared memory, with their pages in place."""
    flags = mmap.MAP_SHARED | mmap.MAP_POPULATE
    return [memoryview(mmap.mmap(-1, length, flags)) for _ in range(2)]


def memcpy(_, sizes, working_set):
    """MiB a second through a working set, in this process. Each slice is one call of memcpy()."""
    source, sink = touched_pair(working_set)
    start = time.perf_counter()
    for offset in range(0, working_set, MIB):
        sink[offset:offset + MIB] = source[offset:offset + MIB]
    return [working_set / MIB / (time.perf_counter() - start)] * len(sizes)


def ucx(rig, sizes, test):
    latency = test.endswith("_lat")
    counts = [rig.iterations(size, latency) for size in sizes]
    batch = "".join(f"size{size} -s {size} -n {count} -w {int(count * WARM_UP) + 1}\n"
                    for size, count in zip(sizes, counts))
    environment = ["UCX_TLS=sm,self"] if rig.driver == "shm" else []
    target = "127.0.0.1" if rig.driver == "shm" else rig.server.address
    words = [rig.ucx_perftest, "-p", some_port(), "-t", test]
    with rig.server.file(batch) as there, rig.client.file(batch) as here:
        lines = run_pair(rig.server, rig.client, [*words, "-b", there],
                         [*words, "-b", here, target, "-f", "-v"], environment)
    rows = [line.split(",") for line in lines if re.fullmatch(r"size\d+,[\d., ]+", line)]
    if len(rows) != len(sizes):
        raise Failure(f"ucx_perftest stopped early: {' '.join(lines[-1:])}")
    # Columns: the name, iterations, then the median latency; the overall rate comes last.
    return [float(row[2] if latency else row[-1]) for row in rows]


def each_size(measure_one):
    """Adapts a program that takes one size a run."""
    def measure(rig, sizes, **options):
        return [measure_one(rig, size, **options) for size in sizes]
    return measure


@each_size
def mercury(rig, size):
    """hg_rate on na+sm, busy-polling, with 64 calls in flight. Its replies are empty."""
    with rig.server.file("") as address_file:
        words = ["-c", "na", "-p", "sm", "-b", "-f", address_file]
        with Process(rig.server, ["hg_perf_server", *words]) as server:
            server.await_text("Waiting for client")
            with Process(rig.client, ["hg_rate", *words, "-x", 64, "-y", size, "-z", size,
                                      "-l", int(rig.seconds * 2e4) + 1]) as client:
                lines = client.finish()
            server.finish()
    heads = next((re.findall(r"Rate|Time", line) for line in lines if "Size" in line), [])
    rows = [line.split() for line in lines if line.split()[:1] == [str(size)]]
    if not rows or "Rate" not in heads:
        raise Failure("hg_rate printed no result")
    return float(rows[0][1 + heads.index("Rate")])


@each_size
def libfabric(rig, size):
    """fi_pingpong gives the mean, and has no rate test."""
    provider = ["-p", "shm", "-e", "rdm"] if rig.driver == "shm" else ["-p", "verbs", "-e", "msg"]
    target = "127.0.0.1" if rig.driver == "shm" else rig.server.address
    words = ["fi_pingpong", *provider, "-S", size, "-I", rig.iterations(size, True)]
    port = some_port()
    lines = run_pair(rig.server, rig.client, [*words, "-B", port], [*words, "-P", port, target])
    return float(lines[-1].split()[-2])


@each_size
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
