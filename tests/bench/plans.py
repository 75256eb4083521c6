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

ATTEMPTS = 10
MIB = 1 << 20
SIZES = [8 << shift for shift in range(18)]

# `measure` is rate, latency or idle. `run` takes the rig and a size. `program` is a rival's.
Job = collections.namedtuple("Job", "measure series sizes run program")


def ours(measure, series, sizes, *options):
    options += ("--latency",) if measure == "latency" else ()
    return Job(measure, series, sizes, lambda rig, size: tools.o2pmd(rig, size, *options), None)


def ucx(measure, test, sizes):
    run = functools.partial(tools.ucx, test=test)
    return Job(measure, f"UCX {test}", sizes, run, "ucx_perftest")


def perftest(measure, program, sizes):
    return Job(measure, program, sizes, functools.partial(tools.perftest, program=program), program)


def libfabric(sizes):
    return Job("latency", "libfabric", sizes, tools.libfabric, "fi_pingpong")


UNPACKED = ("--set", "packing=off")
IDLE = Job("idle", "o2pmd", [0], lambda rig, _: tools.o2pmd_idle(rig), None)

# Packing changes nothing once a message is too large to travel inside a SEND.
SMALL = [size for size in SIZES if size < 4096]


def shm():
    return [
        ours("rate", "o2pmd", SIZES),
        ucx("rate", "ucp_am_bw", SIZES),
        ours("rate", "o2pmd, packing off", SMALL, *UNPACKED),
        ucx("rate", "tag_bw", SIZES),
        ours("rate", "o2pmd, through the ring", [8], "--submit", "ring"),
        ours("latency", "o2pmd", SIZES),
        ucx("latency", "ucp_am_lat", SIZES),
        ours("latency", "o2pmd, packing off", SMALL, *UNPACKED),
        ucx("latency", "tag_lat", SIZES),
        libfabric([8, 512, 4096, 65536, MIB]),
        IDLE,
    ]


def soft_roce():
    """An 8-byte PUT is 128 bytes on the wire, so that is what perftest sends."""
    return [
        ours("rate", "o2pmd", [8, MIB]),
        perftest("rate", "ib_write_bw", [MIB]),
        ours("rate", "o2pmd, packing off", [8], *UNPACKED),
        perftest("rate", "ib_send_bw", [128]),
        ours("latency", "o2pmd", [8]),
        perftest("latency", "ib_send_lat", [128]),
        ours("latency", "o2pmd, packing off", [8], *UNPACKED),
        libfabric([128]),
        IDLE,
    ]


def cards():
    return [*shm(), perftest("rate", "ib_send_bw", [128]), perftest("rate", "ib_write_bw", [MIB]),
            perftest("latency", "ib_send_lat", [128])]


def narrow(jobs, measures, sizes):
    """What was asked for, as (job, size): the CPUs seldom move within so short a sample."""
    return [(job, size)
            for size in (0, *SIZES) if not sizes or size in (0, *sizes)
            for job in jobs if job.measure in measures and size in job.sizes]


def installed(results, fabric, rig, job):
    if job.program is None or (rig.client.has(job.program) and rig.server.has(job.program)):
        return True
    results.note(f"{fabric}: {job.series} is left out: {job.program} is not installed")
    return False


def take_sample(rig, job, size):
    """If the CPUs moved meanwhile, it tries again, though not for ever."""
    for _ in range(ATTEMPTS):
        before = rig.distance()
        sample = placement.Sample(job, size, job.run(rig, size), before, rig.distance())
        if placement.steady(sample):
            return sample
    raise Failure("the distance between the CPUs kept changing")


def record(results, fabric, samples):
    for name, group in placement.group(fabric, samples).items():
        distances = [sample.before for sample in group if sample.before is not None]
        if distances:
            results.hosts[name] = (f"{results.hosts.get(name, 'the same')}; a cache line takes "
                                   f"{statistics.median(distances):.0f} ns between the two CPUs")
        for sample in group:
            results.add(name, sample.job.measure, sample.job.series, sample.size, sample.figure)


def measure(results, fabric, rig, runs, rounds):
    """Every round runs every job, in the opposite order to the last, so drift favours none."""
    runs = [(job, size) for job, size in runs if installed(results, fabric, rig, job)]
    samples = []
    try:
        for number in range(rounds):
            start = time.monotonic()
            for job, size in runs[::-1] if number % 2 else runs:
                try:
                    samples.append(take_sample(rig, job, size))
                except Failure as failure:
                    results.note(f"{fabric}: {job.measure} of {job.series}: {failure}",
                                 failed=job.program is None)
            print(f"{fabric}: round {number + 1} of {rounds}, {time.monotonic() - start:.0f} s",
                  file=sys.stderr, flush=True)
    finally:
        record(results, fabric, samples)
