# SPDX-License-Identifier: BSD-3-Clause
"""Configuration files, through o2ctl config check; and o2ctl's command line."""
import glob
import unittest

import options_table
from programs import O2CTL, SOURCE, Case, FileCase

EXPORT = (SOURCE / "tests/data/lnetctl-export.yaml").read_text()
NET_SHOW = (SOURCE / "tests/data/lnetctl-net-show.yaml").read_text()
PLAIN = "nid: 192.0.2.1@o2ib\npeer_credits: 32\npacking: off\nlcores: 0,2-3\n"

# As Lustre 2.15 indents, with three networks and routes from two of them.
ROUTER_CLIENT = """\
net:
    - net type: tcp
      local NI(s):
        - nid: 198.51.100.1@tcp
          tunables: {peer_credits: 99}
    - net type: o2ib1
      local NI(s):
        - nid: 192.0.2.1@o2ib1
          interfaces:
              0: ib0
          tunables: {peer_credits: 16}
          lnd tunables: {conns_per_peer: 0, timeout: 0}
    - net type: o2ib2
      local NI(s):
        - nid: 203.0.113.1@o2ib2
          interfaces:
              0: ib1
          tunables: {peer_credits: 64}
          lnd tunables:
route:
    - {net: o2ib7, gateway: 192.0.2.9@o2ib1, hop: -1, priority: 0, health_sensitivity: 1}
    - {net: tcp3, gateway: "192.0.2.[7-8]@o2ib1", hop: 2, priority: 5}
    - {net: o2ib8, gateway: 198.51.100.9@tcp}
    - {net: o2ib9, gateway: 203.0.113.9@o2ib2}
global:
    lnd_timeout: 16
"""


class Files(FileCase):
    def test_options_by_name(self):
        self.expect(PLAIN, nid="192.0.2.1@o2ib", peer_credits=32, packing=False, lcores="0,2-3",
                    timeout=50)
        self.expect(PLAIN, "--set", "peer_credits=9", "--nid", "192.0.2.5@o2ib", peer_credits=9,
                    nid="192.0.2.5@o2ib")

    def test_the_output_is_a_file_with_the_same_meaning(self):
        for content in (PLAIN + "pcap: 'null'\nallow: '*@o2ib'\n", "pcap: 'é: #x'\n", ROUTER_CLIENT):
            printed = self.ctl("config", "check", self.write(content)).stdout
            self.assertEqual(self.settings(printed), self.settings(content))

    def test_ways_to_write_the_same(self):
        expected = self.settings(PLAIN)
        for content in (
            PLAIN.replace("\n", "\r\n"), "\ufeff" + PLAIN, PLAIN.encode("utf-16"), PLAIN.rstrip(),
            PLAIN.replace(" ", "\u00a0"),
            "# ours\n---\n" + PLAIN.replace("\n", "  # note\n\n") + "...\n",
            PLAIN.replace("32", '" 32"'), PLAIN.replace("32", "'32'"), PLAIN.replace("32", "032"),
            *(PLAIN.replace("off", no) for no in ("false", "False", "NO", "n", "0", '"Off"')),
            PLAIN.replace("0,2-3", "[0, 2-3]"), PLAIN.replace("0,2-3", "\n  - 0\n  - 2-3"),
            PLAIN + "pcap: ~\nallow: []\nroutes:\n", PLAIN.replace("packing", "---\npacking"),
            '{"nid": "192.0.2.1@o2ib", "peer_credits": 32, "packing": false, "lcores": "0,2-3"}',
        ):
            with self.subTest(content=content):
                self.assertEqual(self.settings(content), expected)

    def test_faults_get_their_line(self):
        self.refused(PLAIN + "\ntimeuot: 5\n", "node.yaml:6:", 'did you mean "timeout"?')
        self.refused(PLAIN + "nett: []\n", ":5:", 'did you mean "net"?')
        self.refused(PLAIN + "service: 65537\n", ":5: service", "1..65535")
        self.refused(PLAIN + "timeout: 4294967346\n", ":5: timeout", "1..86400")
        self.refused(PLAIN + "timeout:\n", ":5: timeout", "whole number")
        self.refused(PLAIN + "peer_credits: 8\n", ":5:", "already set, on line 2")
        self.refused(PLAIN + "timeout: [1]\n", ":5: timeout", "single value")
        self.refused(PLAIN + "allow:\n- 192.0.2.2@o2ib\n- 192.0.2.3\n", ":7: allow")
        self.refused(PLAIN + "allow:\n-\n", "allow: empty item")
        self.refused(PLAIN + "\ttimeout: 5\n", ":5:", "tabs")
        self.refused(PLAIN + 'pcap: "a\n', "line 5")
        self.refused(PLAIN + 'pcap: "a\\0b"\n', ":5:", "NUL")
        self.refused(PLAIN + "[a]: 1\n", ":5:", "not a name")
        self.refused(PLAIN.encode() + b"pcap: \xff\n", ":5:", "UTF-8")
        self.refused("peer_credits = 8\n", ":1:", "name: value")
        self.refused("nid: 0@lo\n", "0@lo is not")
        self.refused("conns_per_peer: 8\nmax_conns_per_peer: 8\n", "twice")

    def test_an_empty_file_is_pointed_out(self):
        for content in ("", "# nothing", "\n \t\r\n", "\ufeff", "---\n", "---\n...\n", "{}", "~",
                        "".encode("utf-16")):
            with self.subTest(content=content):
                done = self.ctl("config", "check", self.write(content))
                self.assertIn("is empty", done.stderr)
                self.assertIn("peer_credits: 128", done.stdout)

    def test_endless_files_are_refused(self):
        self.refused("peer: " + "[" * 1000000, "nested too deeply")
        self.refused("peer:\n" + "- " * 1000000, "nested too deeply")
        self.refused("peer:\n" + "".join(f"- &a{i} x\n" for i in range(100000)), "anchors")
        self.refused("net: &loop [*loop]\n", "an item of net")
        self.refused("#" * (65 << 20), "too large")
        for path, cause in (("/dev/zero", "too large"), ("/", "directory"), ("/absent", "No such")):
            self.assertIn(cause, self.ctl("config", "check", path, status=2).stderr)

    def test_lnetctl_net_show(self):
        self.expect(NET_SHOW, nid="192.0.2.1@o2ib", peer_credits=8, peer_credits_hiw=4, timeout=49)

    def test_lnetctl_export(self):
        # The kernel's ntx and retry_count are not ours.
        self.expect(EXPORT.replace("d0", "lo"), nid="127.0.0.1@o2ib", peer_credits=32,
                    peer_credits_hiw=16, timeout=49, ntx=8192, retry_count=5)
        notices = self.ctl("config", "check", "/dev/stdin", input=EXPORT.replace("d0", "lo")).stderr
        self.assertEqual(len(notices.splitlines()), 1)
        ignored = notices.strip().rpartition(": ")[2].split(", ")
        self.assertEqual(len(ignored), len(set(ignored)))
        self.assertLess({"fmr_cache", "ntx", "retry_count", "CPT", "peer"}, set(ignored))
        self.assertNotIn("peer_credits", ignored)

    def test_an_export_from_another_host(self):
        foreign = EXPORT.replace("d0", "absent0")
        self.assertIn("absent0 does not exist", self.ctl("config", "check", self.write(foreign)).stderr)
        self.expect(foreign, "--nid", "192.0.2.7@o2ib", nid="192.0.2.7@o2ib", peer_credits=32)

    def test_our_keys_beat_lnetctls_wherever_they_stand(self):
        ours = "nid: 192.0.2.7@o2ib\npeer_credits: 5\n"
        for content in (ours + NET_SHOW, NET_SHOW + ours):
            self.expect(content, nid="192.0.2.7@o2ib", peer_credits=5, timeout=49)

    def test_several_networks_and_routes(self):
        self.expect(ROUTER_CLIENT, nid="192.0.2.1@o2ib1", peer_credits=16, conns_per_peer=1,
                    timeout=16, routes="o2ib7:192.0.2.9@o2ib1:0:0,tcp3:192.0.2.7@o2ib1:2:5,"
                    "tcp3:192.0.2.8@o2ib1:2:5")
        self.assertIn("first one of 2", self.ctl("config", "check", self.write(ROUTER_CLIENT)).stderr)
        for choice, nid in (("nid: 203.0.113.1@o2ib2", "203.0.113.1@o2ib2"),
                            ("nid: 203.0.113.5@o2ib2", "203.0.113.5@o2ib2"),  # a spare address
                            ("interface: ib1", "203.0.113.1@o2ib2")):
            self.expect(ROUTER_CLIENT + choice, nid=nid, peer_credits=64,
                        routes="o2ib9:203.0.113.9@o2ib2:0:0")

    def test_faults_in_lnetctl_sections(self):
        self.refused(EXPORT.replace("peer_credits", "peer_credts"), ":8:", '"peer_credits"?')
        self.refused(EXPORT.replace("peer_credits: 32", "peer_credits: 256"), ":8:", "1..255")
        self.refused(EXPORT.replace("net type: o2ib", "net type: tcp"), "no interface on an o2ib")
        self.refused(ROUTER_CLIENT.replace("hop: 2", "hop: 256"), ":22:", "0..255")
        self.refused(ROUTER_CLIENT.replace("2.[7-8]", "*.*"), ":22:", "more than 4096 routes")
        self.refused("route:\n- net: tcp\n", ":2:", "no gateway")

    def test_the_samples(self):
        samples = sorted(SOURCE.glob("config/samples/*.yaml"))
        self.assertEqual([self.ctl_json("config", "check", path)["queues"] for path in samples],
                         [1, 2, 2, 4])

    def test_the_reference_is_current(self):
        self.assertEqual(options_table.PAGE.read_text(), options_table.current_page(O2CTL),
                         "run tests/ctl/options_table.py build/app/o2ctl")


class CommandLine(Case):
    def test_help(self):
        self.assertIn("config check FILE", self.ctl("--help").stdout)
        self.assertIn("--prometheus", self.ctl("stats", "--help").stdout)
        self.assertNotIn("--prometheus", self.ctl("ping", "-h").stdout)

    def test_bad_usage(self):
        for words, cause in (
            ("", "Commands:"), ("net list", 'unknown command "net list"'), ("ping", "NID..."),
            ("ping 192.0.2.1", "lacks"), ("ping *@o2ib", "65536"), ("stats --colour", "--colour"),
            ("stats --driver shm", "stats takes no --driver"), ("top --interval nan", "seconds"),
            ("top --count 0", "1.."), ("stats --json --prometheus", "one of"),
            ("doctor --set spin", "NAME=VALUE"), ("doctor --set spn=on", '"spin"?'),
            ("doctor --nid x", "not a NID"), ("peer show x", "not a NID"),
        ):
            with self.subTest(words=words):
                self.assertIn(cause, self.ctl(*words.split(), status=2).stderr)

    def test_a_full_disk_is_a_failure(self):
        self.run_program("sh", "-c", '"$0" config options >/dev/full', O2CTL, status=1)

    def test_doctor_does_not_fail_a_host_on_which_auto_takes_shm(self):
        if glob.glob("/sys/class/infiniband/*"):
            self.skipTest("this host has an RDMA device")
        self.assertRegex(self.ctl("doctor").stdout, "warn +device .* will run on shm")
        self.assertRegex(self.ctl("doctor", "--driver", "verbs", status=1).stdout, "fail +device")
        self.assertRegex(self.ctl("doctor", "--set", "interface=lo", status=1).stdout, "fail +device")
        done = self.run_program("prlimit", "--nofile=6", O2CTL, "doctor", status=1)
        self.assertRegex(done.stdout, "fail +device .* file descriptors")

    def test_doctor_on_shm(self):
        words = ("doctor", "--config", SOURCE / "config/samples/laptop.yaml")
        self.assertEqual({found["status"] for found in self.ctl_json(*words)["doctor"]}, {"ok"})
        self.assertRegex(self.ctl(*words, "--set", "lcores=1023", status=1).stdout,
                         r"fail +lcores +CPU 1023 is not online.*\n +\$ .*lcores=")


if __name__ == "__main__":
    unittest.main()
