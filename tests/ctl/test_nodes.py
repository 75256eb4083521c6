# SPDX-License-Identifier: BSD-3-Clause
"""o2ctl, dpdk-telemetry.py and tshark against running nodes on shm."""
import errno
import fcntl
import glob
import json
import os
import pty
import re
import signal
import struct
import subprocess
import termios
import time
import unittest

from programs import BUILD, O2CTL, PATIENCE, SOURCE, TESTPMD, Case


class Ping(Case):
    def test_an_answer(self):
        self.node(1)
        answer, = self.ctl_json("ping", self.nid(1), "--nid", self.nid(2), "--driver", "shm")["ping"]
        self.assertEqual(answer["primary nid"], self.nid(1))
        self.assertEqual(answer["peer ni"], [{"nid": self.nid(1), "status": "up"}])
        times, link = answer["round_trip_us"], answer["connection"]
        self.assertTrue(0 < times["min"] <= times["avg"] <= times["max"], times)
        self.assertEqual((link["from"], link["queue_depth"], link["max_frags"], link["o2pmd"]),
                         (self.nid(2), 8, 257, True))

    def test_a_sweep_without_a_nid_of_its_own(self):
        self.node(1, "--set", "peer_credits=4")
        self.node(3)
        done = self.ctl("ping", self.nid("[1-3]"), "--driver", "shm", status=1)
        self.assertEqual(re.findall(r"primary nid: (\S+)", done.stdout), [self.nid(1), self.nid(3)])
        self.assertEqual(re.findall(r"queue_depth: (\d+)", done.stdout), ["4", "8"])
        self.assertRegex(done.stderr, f"no answer from {self.nid(2)}.*nobody listens")

    def test_a_routed_target_is_dialled_from_its_gateways_network(self):
        ping = ("ping", "192.0.2.1@tcp", "--driver", "shm")
        self.assertIn("192.0.2.1@tcp is not on an o2ib network", self.ctl(*ping, status=2).stderr)
        done = self.ctl(*ping, "--set", f"routes=tcp9:{self.nid(8)}, tcp:{self.nid(9)}", status=1)
        self.assertRegex(done.stderr, rf"no answer from 192.0.2.1@tcp \(as \S+@{self.net},")

    def test_failures_name_their_cause(self):
        node = self.node(1)
        ping = ("ping", self.nid(1), "--driver", "shm")
        self.assertIn("no router", self.ctl(*ping, "--nid", "192.0.2.1@o2ib65535", status=1).stderr)
        self.assertIn("0@lo", self.ctl(*ping, "--nid", "0@lo", status=2).stderr)
        node.send_signal(signal.SIGSTOP)
        self.assertIn("deadline", self.ctl(*ping, "--timeout", "0.2", status=1).stderr)

    def test_json_lists_the_targets_that_did_not_answer(self):
        self.node(1)
        result = self.ctl_json("ping", self.nid("[1-2]"), "--driver", "shm", status=1)
        self.assertEqual([answer["primary nid"] for answer in result["ping"]], [self.nid(1)])
        failure, = result["failed"]
        self.assertEqual((failure["nid"], failure["errno"]), (self.nid(2), -errno.EHOSTUNREACH))
        self.assertIn("nobody listens", failure["error"])

    def test_a_nid_that_a_live_process_holds_is_refused(self):
        server = self.node(1)
        holder, _ = self.node(2), self.node(3, "--set", "telemetry=off")
        for host, name in ((2, f"process {holder.pid} (o2-testpmd)"), (3, "another process")):
            done = self.ctl("ping", self.nid(1), "--nid", self.nid(host), "--driver", "shm", status=1)
            self.assertIn(f"{name} already has the NID {self.nid(host)}", done.stderr)
        self.assertEqual(self.ctl_json("peer", "show", "--pid", server.pid)["peer"], [])

    def test_falling_back_to_shm_is_not_blamed_on_the_peer(self):
        if glob.glob("/sys/class/infiniband/*"):
            self.skipTest("this host has an RDMA device")
        self.assertIn("this host has no RDMA device", self.ctl("ping", self.nid(1), status=1).stderr)


class Start(Case):
    def test_a_process_is_found_though_it_cannot_use_eals_directory(self):
        # To root too, this is what another user's /tmp/dpdk is to an ordinary user.
        (self.scratch / "dpdk").touch()
        node = self.node(1)
        self.assertIn(self.nid(1), self.ctl("net", "show", "--pid", node.pid).stdout)

    def test_an_eal_that_exits_on_a_bad_option_gives_status_2(self):
        program = BUILD / "tests/ctl/exiting-eal"
        self.assertIn("EAL refused", self.run_program(program, -errno.EINVAL, status=2).stderr)
        self.assertNotIn("EAL refused", self.run_program(program, 0).stderr)

    def test_too_few_file_descriptors_are_named(self):
        done = self.run_program("prlimit", "--nofile=8", O2CTL, "ping", self.nid(1), status=1)
        self.assertIn("too few file descriptors", done.stderr)


class Insight(Case):
    def telemetry(self, process, *commands):
        done = self.run_program("dpdk-telemetry.py", "-f", f"o2pmd-{process.pid}",
                                input="\n".join(commands) + "\n")
        return [json.loads(line).popitem()[1] for line in done.stdout.splitlines()]

    def test_each_process_is_found(self):
        self.assertIn("no o2pmd process", self.ctl("net", "show", status=1).stderr)
        killed, first = self.node(3), self.node(1, "--set", "peer_credits=16")
        second = self.start(*TESTPMD, "--config", SOURCE / "config/samples/laptop.yaml",
                            "--nid", self.nid(2))
        killed.kill()
        killed.wait()

        def show(*words):
            net, = self.ctl_json("net", "show", *words)["net"]
            self.assertEqual(net["net type"], self.net)
            return {(ni["nid"], ni["pid"], ni["status"], ni["tunables"]["peer_credits"])
                    for ni in net["local NI(s)"]}

        one, two = (self.nid(1), first.pid, "up", 16), (self.nid(2), second.pid, "up", 32)
        self.assertEqual(show(), {one, two})
        self.assertEqual(show("--pid", first.pid), {one})
        self.assertEqual(show("--nid", self.nid(2)), {two})
        socket = self.scratch / f"dpdk/o2pmd-{first.pid}/dpdk_telemetry.v2"
        self.assertEqual(show("--socket", socket), {one})
        self.ctl("net", "show", "--nid", self.nid(3), status=1)

        # What lnetctl's own output is good for, ours is too.
        printed = self.ctl("net", "show", "--pid", first.pid).stdout
        loaded = self.ctl_json("config", "check", "/dev/stdin", input=printed)
        self.assertEqual((loaded["nid"], loaded["peer_credits"]), (self.nid(1), 16))

        second.send_signal(signal.SIGSTOP)
        self.assertEqual(self.ctl("net", "show", "--pid", first.pid).stderr, "")
        done = self.ctl("net", "show", status=1)
        self.assertIn(self.nid(1), done.stdout)
        self.assertIn("is it stopped?", done.stderr)

    def test_counters_agree_in_every_form(self):
        node = self.node(1)
        self.node(9)
        self.send(2, 1, "--size", "8", "--count", "500")
        stats, = self.ctl_json("stats", "--pid", node.pid)["statistics"]
        received = stats["counters"]["rx_messages"]
        self.assertGreaterEqual(received, 500)
        ids, xstats, one, *refused = self.telemetry(
            node, "/o2/list", "/o2/xstats", "/o2/xstats,0,rx_messages", "/o2/xstats,7",
            "/o2/xstats,0,nothing", "/o2/peers,0,x", "/o2/peer,0", "/o2/info,99999999999")
        self.assertEqual((ids, xstats["rx_messages"], one["value"]), ([0], received, received))
        self.assertEqual(list(xstats), list(stats["counters"]))
        self.assertEqual(refused, [None] * 5)

        text = self.ctl("stats", "--prometheus").stdout
        self.assertIn(f'o2pmd_rx_messages_total{{nid="{self.nid(1)}",pid="{node.pid}"}} {received}\n',
                      text)
        families = re.findall(r"# HELP (\w+) \S.*\n# TYPE \1 (?:counter|gauge)\n"
                              r'((?:\1\{nid=".*"\} [\d.]+\n)+)', text)
        self.assertEqual(len(dict(families)), len(families))
        self.assertEqual(len(text.splitlines()), sum(2 + lines.count("\n") for _, lines in families))
        for name in xstats:
            self.assertEqual(dict(families)[f"o2pmd_{name}_total"].count("\n"), 2)

    def test_each_peers_traffic(self):
        server = self.node(1)
        for host, size in ((2, 1000), (3, 100000)):
            self.node(host, "--peer", self.nid(1), "--size", size, "--rate", "200", "--duration", "60")
        for _ in range(200):
            shown = {peer["primary nid"]: peer["peer ni"][0]["statistics"]
                     for peer in self.ctl_json("peer", "show", "--pid", server.pid)["peer"]}
            if len(shown) == 2 and min(counts["recv_count"] for counts in shown.values()) >= 100:
                break
            time.sleep(0.1)
        # The generator's few control messages are small.
        for host, size in ((2, 1000), (3, 100000)):
            counts = shown[self.nid(host)]
            self.assertAlmostEqual(counts["recv_length"] / counts["recv_count"] / size, 1, delta=0.3)
        text = self.ctl("stats", "--prometheus", "--pid", server.pid).stdout
        by_peer = dict(re.findall(r'o2pmd_peer_rx_bytes_total\{.*,peer="(.*)"\} (\d+)', text))
        self.assertEqual(set(by_peer), set(shown))
        self.assertGreaterEqual(int(by_peer[self.nid(3)]), shown[self.nid(3)]["recv_length"])
        self.assertGreaterEqual(int(re.search(r"o2pmd_rx_bytes_total\{.*\} (\d+)", text)[1]),
                                sum(counts["recv_length"] for counts in shown.values()))

    def test_top_and_a_reduced_depth(self):
        self.node(1, "--set", "peer_credits=8")
        sender = self.node(2, "--peer", self.nid(1), "--size", "8", "--latency", "--duration", "60")
        for _ in range(100):
            first, second = (json.loads(line)["top"][0] for line in self.ctl(
                "top", "--pid", sender.pid, "--json", "--count", "2", "--interval", "0.1"
            ).stdout.splitlines())
            moved = second["counters"]["tx_messages"] - first["counters"]["tx_messages"]
            if moved > 0:
                break
        self.assertGreater(moved, 0)
        self.assertAlmostEqual(second["per_second"]["tx_messages"] *
                               (second["time"] - first["time"]) / moved, 1, delta=0.01)

        peer, = self.ctl_json("peer", "show", self.nid(1), "--pid", sender.pid)["peer"]
        state, = peer["peer ni"]
        self.assertEqual((state["state"], state["queue_depth"]), ("up", 8))
        self.assertIn("peer", state["depth_reason"])
        self.assertIn("no port has", self.ctl("peer", "show", self.nid(7), status=1).stderr)

        ours, theirs = pty.openpty()
        fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 9, 72, 0, 0))
        subprocess.run([O2CTL, "top", "--pid", str(sender.pid), "--count", "1", "--interval", "0.1"],
                       stdout=theirs, env=self.env, timeout=PATIENCE, check=True)
        os.close(theirs)
        with open(ours, "rb", buffering=0) as terminal:
            screen = b""
            with self.assertRaises(OSError):
                while True:
                    screen += terminal.read(4096)
        lines = screen.decode().removeprefix("\033[H\033[J").splitlines()
        self.assertEqual(len(lines), 8, lines)
        self.assertLessEqual(max(map(len, lines)), 72)
        self.assertRegex(lines[-1], rf"{self.nid(1)} +up +1 +8")

    def test_thousands_of_peers_on_a_second_port(self):
        peers = {f"172.16.{i >> 8}.{i & 255}@{self.net}" for i in range(256, 9 * 256)}
        crowd = self.start(BUILD / "tests/ctl/crowd", f"172.16.[1-8].*@{self.net}",
                           self.nid(1), self.nid(2))
        shown = self.ctl_json("peer", "show")["peer"]
        self.assertEqual(sorted(peer["primary nid"] for peer in shown), sorted(peers))
        for peer in shown:
            state, = peer["peer ni"]
            self.assertEqual((peer["local nid"], state["state"]), (self.nid(2), "down"))
            self.assertIn("listen", state["last_error_reason"])

        empty, page = self.telemetry(crowd, "/o2/peers,0", "/o2/peers,1")
        following, = self.telemetry(crowd, f"/o2/peers,1,{page.pop('next')}")
        del following["next"]
        self.assertEqual(empty, {})
        self.assertEqual([peer["nid"] for peer in (*page.values(), *following.values())],
                         [peer["primary nid"] for peer in shown[:32]])


class Layers(Case):
    def until(self, read):
        """Returns the first result of read() that is true."""
        deadline = time.monotonic() + PATIENCE
        while not (result := read()):
            self.assertLess(time.monotonic(), deadline)
            time.sleep(0.1)
        return result

    def metric(self, process, name, label):
        text = self.ctl("stats", "--prometheus", "--pid", process.pid).stdout
        return {key: float(value)
                for key, value in re.findall(rf'^o2pmd_{name}\{{.*,{label}="(.*)"\}} (\S+)', text, re.M)}

    def test_rails_and_their_health(self):
        ours, theirs = [self.nid(3), self.nid(4)], [self.nid(1), self.nid(2)]
        server = self.node("[1-2]")
        client = self.node("[3-4]", "--peer", theirs[0], "--rate", "500", "--duration", "120")
        self.until(lambda: sorted(nid for nid, count in self.metric(
            client, "rail_tx_messages_total", "rail").items() if count > 10) == ours)

        net, = self.ctl_json("net", "show", "--nid", ours[0])["net"]
        self.assertEqual([(ni["nid"], ni["primary nid"], ni["health stats"]["health value"])
                          for ni in net["local NI(s)"]], [(nid, ours[0], 1000) for nid in ours])
        self.assertTrue(all(ni["statistics"]["send_count"] > 10 for ni in net["local NI(s)"]))
        peer, = self.ctl_json("peer", "show", theirs[1], "--pid", client.pid)["peer"]
        self.assertEqual((peer["primary nid"], peer["Multi-Rail"]), (theirs[0], True))
        self.assertEqual(sorted((ni["local nid"], ni["nid"], ni["health stats"]["health value"])
                                for ni in peer["peer ni"]),
                         [(local, nid, 1000) for local in ours for nid in theirs])
        screen = self.ctl("top", "--pid", client.pid, "--count", "1", "--interval", "0.1").stdout
        self.assertRegex(screen, rf"RAIL .*HEALTH.*\n +{ours[0]} +up +1000 .*\n +{ours[1]} +up +1000")
        self.assertEqual(self.metric(server, "rail_health", "rail"), dict.fromkeys(theirs, 1000))

    def test_a_configured_nid_that_is_dead_loses_health(self):
        self.node(1)
        client = self.node(3, "--peer", self.nid(1), "--rate", "500", "--duration", "120", "--set",
                           "multi_rail=on", "--set", f"peers={self.nid(1)}+{self.nid(2)}")
        self.until(lambda: self.metric(client, "peer_health", "peer").get(self.nid(2), 1000) < 1000)
        self.assertEqual(self.metric(client, "peer_health", "peer")[self.nid(1)], 1000)
        screen = self.ctl("top", "--pid", client.pid, "--count", "1", "--interval", "0.1").stdout
        self.assertRegex(screen, rf"PEER .*\n +{self.nid(2)} .* health \d+")

    def test_every_page_of_a_nodes_peers(self):
        peers = [f"172.16.{i}.[1-3]@{self.net}" for i in range(100)]
        node = self.node(1, "--set", "multi_rail=on", "--set", "peers=" + ",".join(peers))
        shown = self.ctl_json("peer", "show", "--pid", node.pid)["peer"]
        self.assertEqual({peer["primary nid"]: len(peer["peer ni"]) for peer in shown},
                         {peer.replace("[1-3]", "1"): 3 for peer in peers})

    def test_a_caller_that_has_left_is_not_dialled(self):
        server = self.node(1)
        self.send(2, 1, "--op", "call", "--size", "1k", "--count", 10)
        # The server asks about the replies that it keeps after three sweeps of half a second.
        time.sleep(2.2)
        stats, = self.ctl_json("stats", "--pid", server.pid)["statistics"]
        self.assertEqual(stats["counters"]["dial_failures"], 0)

    def test_calls_for_each_service(self):
        server = self.node(1)
        client = self.node(2, "--peer", self.nid(1), "--op", "call", "--rate", "500",
                           "--duration", "120")

        def busy(process, counter):
            return [service for service in self.ctl_json("service", "show", "--pid", process.pid)["service"]
                    if service[counter] >= 100]

        served, = self.until(lambda: busy(server, "handled"))
        called, = self.until(lambda: busy(client, "completed"))
        self.assertEqual((served["number"], served["served"], called["failed"]),
                         (called["number"], True, 0))
        self.assertGreaterEqual(self.metric(server, "service_handled_total", "service")[served["service"]],
                                served["handled"])
        self.assertTrue(0 < self.metric(client, "service_call_p50_seconds", "service")[called["service"]]
                        < PATIENCE)
        screen = self.ctl("top", "--pid", server.pid, "--count", "1", "--interval", "0.1").stdout
        self.assertRegex(screen, rf"(?s)SERVICE .*HANDLED.*\n +{re.escape(served['service'])} ")


class Capture(Case):
    FIELDS = ("ip.src", "lnet.ib.type", "lnet.msg_type", "lnet.payload_length", "_ws.malformed",
              "infiniband.mad.attributeid")

    def frames(self, path):
        words = [word for field in self.FIELDS for word in ("-e", field)]
        lines = self.run_program("tshark", "-n", "-r", path, "-T", "fields", *words).stdout
        return [dict(zip(self.FIELDS, line.split("\t"))) for line in lines.splitlines()]

    def test_tshark_decodes_both_ends(self):
        server = self.node(1, "--pcap", self.scratch / "server.pcap")
        self.send(2, 1, "--size", "13,3000,64k", "--count", "100",
                  "--pcap", self.scratch / "client.pcap")
        self.stop(server)
        for name in ("server.pcap", "client.pcap"):
            frames = self.frames(self.scratch / name)
            types = [int(frame["lnet.ib.type"], 0) for frame in frames]
            self.assertEqual(types[:2], [0xc0, 0xc1])
            # tshark frowns on a payload for a portal that it does not know, a kernel's too.
            self.assertLessEqual({(frame["lnet.ib.type"], frame["lnet.msg_type"])
                                  for frame in frames if frame["_ws.malformed"]}, {("0xd1", "1")})
            for kind, size in ((0xd1, "13"), (0xd1, "3000"), (0xd2, "65536")):
                puts = [(frame["ip.src"], frame["lnet.msg_type"], found)
                        for frame, found in zip(frames, types) if frame["lnet.payload_length"] == size]
                self.assertEqual(puts, [(f"{self.prefix}.2", "1", kind)] * 100)
            self.assertEqual((types.count(0xd4), types.count(0xd5)), (100, 100))

    def test_a_refused_handshake(self):
        server = self.node(1, "--pcap", self.scratch / "node.pcap", "--set", f"allow={self.nid(9)}")
        self.ctl("ping", self.nid(1), "--driver", "shm", status=1)
        self.stop(server)
        self.assertEqual([frame["infiniband.mad.attributeid"]
                          for frame in self.frames(self.scratch / "node.pcap")], ["0x0010", "0x0012"])


if __name__ == "__main__":
    unittest.main()
