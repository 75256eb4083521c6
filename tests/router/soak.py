# SPDX-License-Identifier: BSD-3-Clause
"""soak.py SECONDS [SEED]: verified calls through two routers that are killed, drained and stopped.

One router at a time is disturbed. No call may fail, and no buffer may stay out of its pool.
"""

import random
import signal
import sys
import time
import unittest

from routers import RouterTest, until

SECONDS = float(sys.argv[1])
SEED = int(sys.argv[2]) if len(sys.argv) > 2 else random.SystemRandom().randrange(1 << 32)


class Soak(RouterTest):
    def disturb(self, routers, number, fault):
        if fault == "stop":
            routers[number].signal(signal.SIGSTOP)
            time.sleep(0.5)
            routers[number].signal(signal.SIGCONT)
            return
        if fault == "kill":
            routers[number].signal(signal.SIGKILL).wait(-signal.SIGKILL)
        else:
            routers[number].signal().wait()
        routers[number] = self.router(number)

    def is_empty(self, router):
        shown = self.routing(router)
        pools = shown["routing"][0]["cpt[0]"].values()
        return shown["router"]["waiting"] == 0 and all(p["credits"] == p["nbuffers"] for p in pools)

    def test_calls_survive(self):
        print(f"seed {SEED}", flush=True)
        draw = random.Random(SEED)
        routers = [self.router(0), self.router(1)]
        options = "--verify", "--set", "multi_rail=on", "--set", "alive_router_check_interval=6"
        self.server(*options, routers=2)
        end, calls, faults = time.monotonic() + SECONDS, 0, 0
        while time.monotonic() < end:
            op, size = draw.choice([("call", 8), ("call", 4000), ("call-read", 3 << 20),
                                    ("call-write", 65536)])
            sender = self.sender("--op", op, "--size", size, "--duration", 0, *options, routers=2)
            for _ in range(2):
                for router in routers:
                    self.await_traffic(router, 50)
                self.disturb(routers, draw.randrange(2), draw.choice(["kill", "drain", "stop"]))
                faults += 1
            result = sender.signal().result()
            self.assert_intact(result)
            calls += result["completed"]
        for router in routers:
            until(lambda router=router: self.is_empty(router), "the buffers to return")
        print(f"{calls} calls, {faults} faults")


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
