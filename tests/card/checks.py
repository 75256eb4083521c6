# SPDX-License-Identifier: BSD-3-Clause
"""The checks and measurements of a first hour on a card."""
import json
import re
import statistics
import time
from collections import defaultdict, namedtuple

TESTPMD, O2CTL, CONTRACT = "app/o2-testpmd", "app/o2ctl", "tests/driver/test_contract"
PASSED, FAILED, SKIPPED = "passed", "FAILED", "skipped"
SERVICE_PORT = 9870
START_SECONDS = 120
RUN_SECONDS = 600
PERFTEST_TRIES = 5

Outcome = namedtuple("Outcome", "name status note transcript", defaults=["", ""])

# Each is a name, options for both nodes, and the client's arguments.
TRAFFIC = [
    ("PUT", [], "--op put --size 8,200,4k,1m"),
    ("GET", [], "--op get --size 8,4k,1m"),
    ("PUT without packing, as to a kernel", ["packing=off"], "--size 8,200,3976"),
    ("one message at a time (BlueFlame on mlx5)", [], "--latency --size 8,200"),
    ("a slow stream, which sleeps on completion events", [], "--rate 100 --size 8"),
    ("a shared receive queue", ["srq=1024"], "--size 8,4k,1m"),
    ("sinks without memory windows", ["windows=0"], "--size 4k,1m"),
    ("four connections both ways", ["conns_per_peer=4"], "--pattern both --size 8,1m"),
    ("closing and dialling again", [], "--op churn"),
    ("both ends dialling at once", [], "--op dial-race --duration 2"),
]

# `ours` is o2-testpmd's options and arguments, and perftest's figure is `scale` times a column.
Measure = namedtuple("Measure", "name ours figure perftest iterations column scale",
                     defaults=[1])
MEASURES = [
    Measure("8 B messages, one a SEND (million/s)", (["packing=off"], "--size 8"),
            lambda result: result["msgs_per_s"] / 1e6, "ib_send_bw -s 128", 5_000_000, 4),
    Measure("8 B messages, packed (million/s)", ([], "--size 8"),
            lambda result: result["msgs_per_s"] / 1e6, None, 0, 0),
    Measure("1 MiB PUTs (Gb/s)", ([], "--size 1m"), lambda result: result["bytes_per_s"] * 8e-9,
            "ib_write_bw -s 1048576", 20_000, 3, 2**20 * 8e-9),
    Measure("8 B latency, median one way (us)", (["packing=off"], "--latency --size 8"),
            lambda result: result["latency_us"]["p50"], "ib_send_lat -s 128", 100_000, 4),
]

FACTS = """uname -srm; grep -m 1 '^model name' /proc/cpuinfo; nproc
. /etc/os-release; echo "$PRETTY_NAME"
echo "DPDK $(pkg-config --modversion libdpdk), libibverbs $(pkg-config --modversion libibverbs)"
"$1" --version; rdma link
grep -H . /sys/class/infiniband/*/fw_ver /sys/class/infiniband/*/board_id /sys/class/infiniband/*/hca_type
ibv_devinfo -v | grep -E '(hca_id|fw_ver|vendor_(part_)?id|board_id|cap_flags|max_(qp_wr|cqe|mw|srq_wr)|state|active_(mtu|width|speed)|link_layer):'
"""
COUNTERS = 'cd "/sys/class/infiniband/$1" && grep -H . ports/*/hw_counters/* ports/*/counters/*'
# What a device may lack, as o2pmd words it. That is a skip, and no failure.
LACKING = re.compile(r"has no shared receive queues")


def events(program, kind):
    lines = (json.loads(line) for line in program.output.splitlines() if line.startswith("{"))
    return [line for line in lines if line.get("event") == kind]


def last_words(program):
    lines = program.text(1).strip().splitlines()
    return lines[-1] if lines else f"exit status {program.process.poll()}"


class Session:
    def __init__(self, local, remote, options, only, quick):
        self.local, self.remote, self.hosts = local, remote, (local, remote)
        self.options, self.only, self.quick = options, only, quick
        self.outcomes = []
        self.facts = []  # transcripts that describe the hosts
        self.samples = defaultdict(list)  # by measure and tool
        self.counter_changes = []
        self.stand_in = None  # what the device is, if it is no card

    def passed(self):
        return all(outcome.status != FAILED for outcome in self.outcomes)

    def record(self, name, status, note="", programs=()):
        transcript = "".join(program.transcript for program in programs)
        self.outcomes.append(Outcome(name, status, note, transcript))
        print(f"{status:8} {name}{': ' if note else ''}{note}", flush=True)

    def testpmd(self, host, driver, options, *arguments):
        settings = [word for option in (f"service={SERVICE_PORT}", *self.options, *options)
                    for word in ("--set", option)]
        return host.start(f"{host.build}/{TESTPMD}", "--", "--json", "--driver", driver,
                          "--nid", host.nid, *settings, *arguments)

    def open_port(self, host):
        """Learns which drivers take the host's device: verbs always, mlx5 if "auto" picks it."""
        with self.testpmd(host, "auto", []) as node:
            opened = node.await_output('"ready"', START_SECONDS)
        ready = events(node, "ready")[0] if opened else {}
        name = f"open a port on {host.address}"
        if ready.get("driver") not in ("verbs", "mlx5"):
            self.record(name, FAILED, "it has no RDMA device" if opened else last_words(node), [node])
            return
        host.device = ready["device"]
        host.drivers = sorted({"verbs", ready["driver"]}, reverse=True)
        self.facts.append(node.transcript)
        if "Soft-RoCE" in node.transcript or host.device.startswith("rxe"):
            self.stand_in = "Soft-RoCE"
        self.record(name, PASSED, f"{ready['driver']} on {host.device}")

    def describe(self, host):
        facts = host.run("sh", "-c", FACTS, "sh", f"{host.build}/{TESTPMD}")
        doctor = host.run(f"{host.build}/{O2CTL}", "doctor", "--nid", host.nid,
                          "--set", f"service={SERVICE_PORT}")
        self.facts += [f"{host.address}:\n{facts.output}{facts.text(1)}", doctor.transcript]
        if host.run("sh", "-c", 'test -n "$MLX5_MODEL_SOCKET"').succeeded:
            self.stand_in = "the mlx5 device model"

    def contract(self, host, first, second):
        """Both ends are on one port, so the card's own loopback carries this."""
        name = f"driver contract on {host.address}, {first} to {second}"
        if not self.only.search(name):
            return
        suite = host.run(f"{host.build}/{CONTRACT}", first, host.address, second, host.address,
                         *(["test_f22_*"] if self.quick else []), seconds=RUN_SECONDS)
        text = suite.transcript
        passed = len(re.findall(r"^\[ +OK \]", text, re.M))
        others = {mark: sorted(set(re.findall(rf"^\[ +{mark} +\] (test_\w+)", text, re.M)))
                  for mark in ("FAILED", "ERROR", "SKIPPED")}
        note = f"{passed} passed" + "".join(f"; {mark.lower()}: {', '.join(tests)}"
                                            for mark, tests in others.items() if tests)
        self.record(name, PASSED if suite.succeeded and passed else FAILED, note, [suite])

    def exchange(self, drivers, options, arguments):
        """Runs a client against a server. Returns its results or None, why not, and the programs."""
        with self.testpmd(self.remote, drivers[1], options) as server:
            if not server.await_output('"ready"', START_SECONDS):
                return None, last_words(server), [server]
            with self.testpmd(self.local, drivers[0], options, "--peer", self.remote.nid,
                              "--duration", "0.1" if self.quick else "3", *arguments) as client:
                succeeded = client.wait(RUN_SECONDS)
            served = server.stop()
        culprit = server if succeeded else client
        results = events(client, "result") if succeeded and served else None
        why = "nothing was delivered" if succeeded and served else last_words(culprit)
        return results, why, [client, server]

    def traffic(self, drivers, title, options, arguments):
        name = f"{drivers[0]} to {drivers[1]}: {title}"
        if not self.only.search(name):
            return
        results, why, programs = self.exchange(drivers, options, [*arguments.split(), "--verify"])
        delivered = sum(result["delivered"] for result in results or [])
        if delivered:
            self.record(name, PASSED, f"{delivered} delivered intact")
        else:
            self.record(name, SKIPPED if LACKING.search(why) else FAILED, why, programs)

    def perftest(self, measure):
        """Returns its figure or None, and the programs."""
        iterations = max(measure.iterations // 20_000, 10) if self.quick else measure.iterations
        words = [*measure.perftest.split(), "-R", "-F", "-n", str(iterations)]
        for attempt in range(PERFTEST_TRIES):
            # Its server gives no sign when it listens, and a client that is early gives up.
            with self.remote.start(*words, "-d", self.remote.device) as server:
                time.sleep(0.5 + attempt)
                client = self.local.run(*words, "-d", self.local.device, self.remote.address,
                                        seconds=START_SECONDS)
            row = re.search(r"#bytes.*\n(?:.*\n)*? *(\d+\s+\d+\s+[\d.]+\s.*)", client.output)
            if client.succeeded and row:
                return float(row[1].split()[measure.column]) * measure.scale, []
        return None, [client, server]

    def sample(self, measure, tool):
        """Takes one figure. Returns False after recording why there is none."""
        name = f"measure {measure.name} with {tool}"
        if tool != "perftest":
            options, arguments = measure.ours
            results, why, programs = self.exchange((tool, tool), options, arguments.split())
            figure = measure.figure(results[0]) if results else None
        elif all(host.run("sh", "-c", "command -v ib_send_bw").succeeded for host in self.hosts):
            (figure, programs), why = self.perftest(measure), "perftest failed"
        else:
            self.record(name, SKIPPED, "perftest is not installed on both hosts")
            return False
        if figure is None:
            self.record(name, FAILED, why, programs)
            return False
        self.samples[measure.name, tool].append(figure)
        return True

    def compare(self, measure, drivers):
        """The tools take turns, so that a change in the hosts' load affects them alike."""
        name = f"measure {measure.name}"
        if not self.only.search(name):
            return
        tools = drivers + ["perftest"] * bool(measure.perftest)
        for _ in range(1 if self.quick else 5):
            tools = [tool for tool in tools if self.sample(measure, tool)]
        if tools:
            self.record(name, PASSED, ", ".join(
                f"{tool} {statistics.median(self.samples[measure.name, tool]):.3g}"
                for tool in tools))

    def read_counters(self):
        return {(host.address, name): int(value) for host in self.hosts
                for name, value in re.findall(r"^ports/(.*):(\d+)$",
                                              host.run("sh", "-c", COUNTERS, "sh", host.device).output,
                                              re.M)}

    def run(self):
        for host in self.hosts:
            self.describe(host)
            self.open_port(host)
        if not self.passed():
            return
        before = self.read_counters()
        for host in self.hosts if self.remote.via else [self.local]:
            for first in host.drivers:
                for second in host.drivers:
                    self.contract(host, first, second)
        drivers = [driver for driver in self.local.drivers if driver in self.remote.drivers]
        for driver in drivers:
            for row in TRAFFIC:
                self.traffic((driver, driver), *row)
        for first in self.local.drivers:
            for second in self.remote.drivers:
                for row in TRAFFIC[:2] if first != second else []:
                    self.traffic((first, second), *row)
        for measure in MEASURES:
            self.compare(measure, drivers)
        self.counter_changes = [(*key, value - before[key])
                                for key, value in self.read_counters().items()
                                if value != before.get(key, value)]
