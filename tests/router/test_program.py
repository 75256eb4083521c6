# SPDX-License-Identifier: BSD-3-Clause
"""o2-router as operators use it: real processes on shm, its signals, its files and o2ctl."""

import signal
import time
import unittest

from routers import ROUTER, RouterTest, sides, until

SIZES = [0, 8, 3976, 3977, 4096, 4097, 1048576]


class Traffic(RouterTest):
    def check_every_size(self, router, *options):
        self.server("--verify")
        for op in "put", "get":
            sender = self.sender("--op", op, "--size", ",".join(map(str, SIZES)), "--count", 60,
                                 "--verify", *options)
            for result in sender.results():
                self.assert_intact(result, 60)
        result = router.signal().result()
        self.assertEqual(result["dropped"], 0)
        self.assertEqual(result["counters"]["bounced"], 0)
        self.assertGreaterEqual(result["forwarded"], 3 * 60 * len(SIZES))
        self.assertGreaterEqual(result["forwarded_bytes"], 2 * 60 * sum(SIZES))
        return result

    def test_every_size_on_one_lcore(self):
        self.check_every_size(self.router(), "--set", "packing=off")

    def test_every_size_across_lcores(self):
        # Three queues, so the two ends, whose addresses differ by 2 modulo 3, have different homes.
        router = self.router(0, "--set", "queues=3")
        self.assertEqual(self.routing(router)["router"]["queues"], 3)
        self.assertGreater(self.check_every_size(router)["counters"]["tx_forwarded"], 0)


class TwoRouters(RouterTest):
    def start_both(self, *traffic):
        routers = [self.router(0), self.router(1)]
        rails = "--set", "multi_rail=on"
        self.server("--verify", *rails, routers=2)
        sender = self.sender(*traffic, "--duration", 0, "--verify", *rails, routers=2)
        self.await_traffic(routers[0])
        return routers, sender

    def test_killing_one_fails_no_call(self):
        routers, sender = self.start_both("--op", "call-write", "--size", "64k")
        routers[0].signal(signal.SIGKILL).wait(-signal.SIGKILL)
        self.await_traffic(routers[1], 2000)
        self.assert_intact(sender.signal().result())

    def test_restarting_one_loses_no_put(self):
        routers, sender = self.start_both("--op", "put-ack", "--size", "8k")
        self.assertEqual(routers[0].signal().result()["dropped"], 0)
        self.await_traffic(self.router(0))
        self.assert_intact(sender.signal().result())


class Operating(RouterTest):
    def test_o2ctl_shows_pools_flows_and_drops(self):
        router = self.router()
        self.server()
        self.sender("--size", "64k", "--count", 50).result()
        shown = self.routing(router)
        self.assertEqual(shown["buffers"], {"tiny": 256, "small": 256, "large": 16})
        self.assertEqual(shown["routing"][-1], {"enable": 1})
        large = shown["routing"][0]["cpt[0]"]["large"]
        self.assertEqual((large["npages"], large["nbuffers"], large["credits"]), (256, 16, 16))
        self.assertLess(large["mincredits"], 16)
        flow = shown["router"]["flows"][0]
        self.assertEqual((flow["from"], flow["to"]), ("o2ib", "o2ib1"))
        self.assertGreaterEqual(flow["bytes"], 50 * 65536)
        self.assertEqual(shown["router"]["drops"]["no_route"], 0)
        self.assertRegex(self.ctl("routing", "show"), r"buffers:\n +tiny: 256\n")

        metrics = self.ctl("stats", "--prometheus")
        self.assertRegex(metrics, r'o2pmd_pool_buffers\{.*pool="large"\} 16\n')
        self.assertRegex(metrics, r'o2pmd_flow_bytes_total\{.*flow="o2ib to o2ib1"\} [1-9]')
        self.assertRegex(metrics, r'o2pmd_drop_messages_total\{.*drop="loop"\} 0\n')
        screen = self.ctl("top", "--count", 1, "--interval", 0.1, "--pid", router.popen.pid)
        self.assertRegex(screen, r"(?s)forwarding.*large +16.*o2ib to o2ib1")

    def test_a_kernel_routers_files(self):
        modprobe, yaml = self.folder / "lnet.conf", self.folder / "lnet.yaml"
        modprobe.write_text('options lnet forwarding="enabled" tiny_router_buffers=600\n')
        yaml.write_text("net:\n" + "".join(
            f"    - net type: {nid.split('@')[1]}\n      local NI(s):\n        - nid: {nid}\n"
            for nid in sides(0)) + "routing:\n    - enable: 1\nbuffers:\n    small: 70\n    large: 5\n")
        router = self.start(ROUTER, "--driver", "shm", "--config", modprobe, "--config", yaml).ready()
        self.assertEqual(self.routing(router)["buffers"], {"tiny": 600, "small": 70, "large": 5})
        self.assertEqual(router.signal().wait().out, "forwarded 0 messages (0 B), dropped 0\n")

    def test_every_lcore_but_the_last_forwards(self):
        router = self.start(ROUTER, "--lcores=(0-2)@0", "--", "--driver", "shm", "--nid",
                            ",".join(sides(0)), "--set", "large_router_buffers=4").ready()
        self.assertIn("forwarding on 2 lcores", router.err)

    def test_a_second_signal_ends_a_drain(self):
        router = self.router()
        self.server()
        self.sender("--duration", 0, "--latency")
        self.await_traffic(router)
        router.signal()
        until(lambda: self.routing(router)["router"]["state"] == "draining", "the drain")
        self.await_traffic(router)
        time.sleep(1.2)
        router.signal().wait(1)

    def test_what_is_refused(self):
        both = "--nid", ",".join(sides(0))
        for words, status, cause in (
            (("--nid", sides(0)[0]), 2, "two or more networks"),
            (("--nid", f"{sides(0)[0]},{sides(1)[0]}"), 2, "two or more networks"),
            ((*both, "--set", "forwarding=off"), 2, "turns routing off"),
            ((*both, "--set", "large_router_buffers=16000000"), 2, "at most 1048576"),
            (("-l", "0", "--", *both, "--set", "queues=2"), 2, "2 queues need as many lcores"),
        ):
            with self.subTest(words):
                self.assertIn(cause, self.start(ROUTER, *words, "--driver", "shm").wait(status).err)


if __name__ == "__main__":
    unittest.main()
