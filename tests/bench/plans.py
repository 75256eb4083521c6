# SPDX-License-Identifier: BSD-3-Clause
"""What is measured on each fabric, and the rounds that interleave it."""
import collections
import functools
import statistics
import sys
import time

import placement
import tools
from hosts import Failure
from tools import MIB

ATTEMPTS = 3
SIZES = sorted([8 << shift for shift in range(18)] + [100])

# Starting a program takes longer than a sample, so one run takes several sizes. With more than
# this many, the CPUs would too often move during a run.
SIZES_PER_RUN = 4

# `measure` is rate, latency or idle. `run` is a function of tools.py. `program` is a rival's.
Job = collections.namedtuple("Job", "measure series sizes run program", defaults=[None])


def rate(series, sizes, *options, ports=1):
    return Job("rate", series, sizes,
               functools.partial(tools.o2pmd_rate, options=options, ports=ports))


def latency(series, sizes, *options, scale=1):
    return Job("latency", series, sizes,
               functools.partial(tools.o2pmd_latency, options=options, scale=scale))


def ucx(rig, measure, test):
    return Job(measure, f"UCX {test}", SIZES, functools.partial(tools.ucx, test=test),
               rig.ucx_perftest)


def perftest(measure, program, sizes):
    return Job(measure, program, sizes, functools.partial(tools.perftest, program=program), program)


def libfabric(sizes):
    return Job("latency", "libfabric", sizes, tools.libfabric, "fi_pingpong")


UNPACKED = ("--set", "packing=off")
IDLE = Job("idle", "o2pmd", [0], tools.o2pmd_idle)

# Packing changes nothing once a message is too large to travel inside a SEND.
SMALL = [size for size in SIZES if size < 4096]


def beside_ucx(rig):
    return [
        rate("o2pmd", SIZES),
        ucx(rig, "rate", "tag_bw"),
        rate("o2pmd, packing off", SMALL, *UNPACKED),
        rate("o2pmd, GET", [8, 4096], "--op", "get"),
        ucx(rig, "rate", "ucp_am_bw"),
        rate("o2pmd, PUT with ACK", [8, 4096], "--op", "put-ack"),
        rate("o2pmd, echo", [8], "--pattern", "echo"),
        rate("o2pmd, through the ring", [8], "--submit", "ring"),
        rate("o2pmd, portals", [8], "--portals"),
        rate("o2pmd, calls", [32], "--op", "call"),
        ucx(rig, "latency", "ucp_am_lat"),
        latency("o2pmd", SIZES),
        ucx(rig, "latency", "tag_lat"),
        latency("o2pmd, packing off", SMALL, *UNPACKED),
        latency("o2pmd, round trip", [32], scale=2),
        latency("o2pmd, whole call", [32], "--op", "call"),
        libfabric([8, 512, 4096, 65536, MIB]),
        IDLE,
    ]


def shm(rig):
    return [
        *beside_ucx(rig),
        rate("o2pmd, 64 peers", [8], "--interleave", ports=64),
        Job("rate", "Mercury hg_rate", [32], tools.mercury, "hg_rate"),
        *([Job("rate", "o2pmd, routed", [8], tools.o2pmd_routed)] if rig.router else []),
    ]


def memory(working_set):
    def job(series, run, **options):
        return Job("rate", series, [MIB],
                   functools.partial(run, working_set=working_set, **options))

    return [job("o2pmd", tools.o2pmd_bulk, op="put"), job("memcpy", tools.memcpy),
            job("o2pmd, calls", tools.o2pmd_bulk, op="call-write")]


def soft_roce():
    """An 8-byte PUT is 128 bytes on the wire, so that is what perftest sends."""
    return [
        rate("o2pmd", [8, MIB]),
        perftest("rate", "ib_write_bw", [MIB]),
        rate("o2pmd, packing off", [8], *UNPACKED),
        perftest("rate", "ib_send_bw", [128]),
        latency("o2pmd", [8]),
        perftest("latency", "ib_send_lat", [128]),
        latency("o2pmd, packing off", [8], *UNPACKED),
        libfabric([128]),
        IDLE,
    ]


def cards(rig):
    return [*beside_ucx(rig), perftest("rate", "ib_send_bw", [128]),
            perftest("rate", "ib_write_bw", [MIB]), perftest("latency", "ib_send_lat", [128])]


def split(jobs, wanted):
    """Cuts jobs into runs of the sizes for which wanted(job, size) holds, like sizes together."""
    runs = []
    for job in jobs:
        sizes = [size for size in job.sizes if wanted(job, size)]
        runs += [job._replace(sizes=sizes[first:first + SIZES_PER_RUN])
                 for first in range(0, len(sizes), SIZES_PER_RUN)]
    return sorted(runs, key=lambda run: (run.measure, run.sizes[0]))


def installed(results, fabric, rig, job):
    if job.program is None or (rig.client.has(job.program) and rig.server.has(job.program)):
        return True
    results.note(f"{fabric}: {job.series} is left out: {job.program} is not installed")
    return False


def take_samples(rig, job, distance):
    """If the CPUs moved meanwhile, it tries again. The last attempt counts in any case."""
    for _ in range(ATTEMPTS):
        before, figures, after = distance(), job.run(rig, job.sizes), distance()
        samples = [placement.Sample(job, size, figure, before, after)
                   for size, figure in zip(job.sizes, figures)]
        if placement.steady(samples[0]):
            break
    return samples


def record(results, fabric, samples):
    for name, group in placement.group(fabric, samples).items():
        distances = [sample.before for sample in group if sample.before is not None]
        if distances and name == fabric:
            results.hosts[name] += (f"; a cache line takes {statistics.median(distances):.0f} ns "
                                    "between the two CPUs")
        for sample in group:
            results.add(name, sample.job.measure, sample.job.series, sample.size, sample.figure)


def measure(results, fabric, rig, runs, rounds, seconds):
    """Every round makes every run, in the opposite order to the last, so drift favours none.

    No run starts after `seconds`, except in the first round.
    """
    runs = [job for job in runs if installed(results, fabric, rig, job)]
    # Memory beyond the caches is as far from one CPU as from another.
    distance = rig.distance if fabric != "memory" else lambda: None
    samples, start = [], time.monotonic()
    try:
        for number in range(rounds):
            for job in runs[::-1] if number % 2 else runs:
                if number > 0 and time.monotonic() - start > seconds:
                    return
                try:
                    samples += take_samples(rig, job, distance)
                except Failure as failure:
                    results.note(f"{fabric}: {job.measure} of {job.series}: {failure}",
                                 failed=job.program is None)
            print(f"{fabric}: round {number + 1} of {rounds}, {time.monotonic() - start:.0f} s",
                  file=sys.stderr, flush=True)
    finally:
        record(results, fabric, samples)
