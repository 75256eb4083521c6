# SPDX-License-Identifier: BSD-3-Clause
"""o2-router processes on shm, between an o2-testpmd client on o2ib and a server on o2ib1."""

import json
import os
import subprocess
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "testpmd"))
from nodes import BUILD, PATIENCE, NodeTest, until  # noqa: E402

ROUTER = BUILD / "app/o2-router"
CLIENT, SERVER = "192.0.2.1@o2ib", "198.51.100.1@o2ib1"
# A busy machine may keep a process off the CPU for longer than the usual router_stall_ms.
PATIENT = ("--set", "router_stall_ms=60000", "--set", "router_timeout_ms=60000")
SMALL_POOLS = ("--set", "tiny_router_buffers=256", "--set", "small_router_buffers=256",
               "--set", "large_router_buffers=16")


def sides(number):
    return f"192.0.2.{100 + number}@o2ib", f"198.51.100.{100 + number}@o2ib1"


def routes(net, side, count):
    return "--set", "routes=" + ",".join(f"{net}:{sides(n)[side]}:1" for n in range(count))


class RouterTest(NodeTest):
    def setUp(self):
        super().setUp()
        os.environ["RUNTIME_DIRECTORY"] = str(self.folder)

    def router(self, number=0, *options, eal=()):
        return self.start(ROUTER, *eal, "--", "--driver", "shm", "--json", *SMALL_POOLS, *PATIENT,
                          "--nid", ",".join(sides(number)), *options).ready()

    def server(self, *options, routers=1):
        return self.node(SERVER, *routes("o2ib", 1, routers), *options).ready()

    def sender(self, *options, routers=1):
        return self.node(CLIENT, "--peer", SERVER, *routes("o2ib1", 0, routers), *options)

    def ctl(self, *words):
        return subprocess.run([BUILD / "app/o2ctl", *map(str, words)], text=True, check=True,
                              stdout=subprocess.PIPE, timeout=PATIENCE).stdout

    def routing(self, router):
        return json.loads(self.ctl("routing", "show", "--json", "--pid", router.popen.pid))

    def await_traffic(self, router, messages=200):
        def forwarded():
            return self.routing(router)["router"]["forwarded"]

        goal = forwarded() + messages
        until(lambda: forwarded() >= goal, "traffic through a router")
