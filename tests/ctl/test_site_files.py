# SPDX-License-Identifier: BSD-3-Clause
"""The files that Lustre sites keep, through o2ctl config check."""
import json
import unittest

from programs import SOURCE, FileCase

SITE = SOURCE / "tests/data/site"
TWO_NETWORKS = (SITE / "two-networks.yaml").read_text()
IP2NETS = (SITE / "ip2nets.yaml").read_text()
MODPROBE = (SITE / "modprobe.conf").read_text()
ROUTES = (SITE / "lnet_routes.conf").read_text()
THREE_ROUTES = ("o2ib8:203.0.113.250@o2ib:0:1,o2ib9:203.0.113.251@o2ib:2:0,"
                "o2ib9:203.0.113.252@o2ib:2:0")
ON_O2IB = ("--nid", "203.0.113.1@o2ib")
RAILS = ("--set", "multi_rail=on")

RAIL_SECTIONS = """\
peer:
    - primary nid: 203.0.113.5@o2ib
      Multi-Rail: True
      peer ni:
        - nid: 198.51.100.5@o2ib3
          state: NA
        - nid: 203.0.113.5@o2ib0
        - nid: 2001:db8::5@tcp
    - primary nid: 203.0.113.6@o2ib
      Multi-Rail: False
udsp:
    - idx: 0
      src: o2ib3
      dst: NA
      rte: NA
      action:
          priority: 0
    - idx: 1
      dst: 10.0.*.[1,3]@o2ib8
      rte: 203.0.113.250@o2ib
global:
    discovery: 0
    retry_count: 3
    health_sensitivity: 50
    response_tracking: 3
"""


def as_people_save(text):
    return (text.replace("\n", "\r\n"), "\ufeff" + text, text.rstrip(), text.replace(" ", "\u00a0"),
            "\n# ours\n\n" + text.replace("\n", " \n\n"), text.replace("\n", "  # note\n"))


class Samples(FileCase):
    def notes(self, content, *words):
        return self.ctl("config", "check", self.write(content), *words).stderr

    def test_a_nid_given_afterwards_gets_its_own_networks_tunables_and_routes(self):
        ours = ("--nid", "203.0.113.77@o2ib")
        self.expect((SITE / "two-networks-no-routes.yaml").read_text(), *ours, peer_credits=42,
                    conns_per_peer=2)
        for words in (ours, ("--set", "interface=fab1")):
            self.expect(TWO_NETWORKS, *words, peer_credits=42, conns_per_peer=2,
                        routes="o2ib8:203.0.113.250@o2ib:0:0")
        self.assertIn("routes from o2ib3", self.notes(TWO_NETWORKS, *ours))
        self.expect(TWO_NETWORKS, "--set", "peer_credits=9", *ours, peer_credits=9)

    def test_a_nid_on_no_network_of_the_file_gets_a_warning(self):
        stranger = ("--nid", "203.0.113.77@o2ib9")
        self.expect(TWO_NETWORKS, *stranger, peer_credits=128, routes="")
        self.assertIn("no network is o2ib9", self.notes(TWO_NETWORKS, *stranger))

    def test_tunables_of_a_whole_network(self):
        self.expect((SITE / "net-level-tunables.yaml").read_text(), peer_credits=24,
                    conns_per_peer=2, tos=96)
        self.expect("net:\n- net type: o2ib\n  local NI(s):\n  - nid: 192.0.2.1@o2ib\n"
                    "  - {nid: 192.0.2.2@o2ib, tunables: {peer_credits: 24}}\n", peer_credits=24)

    def test_the_export_of_lustre_2_9(self):
        self.expect("net:\n    - net: lo\n      nid: 0@lo\n    - net: o2ib1\n"
                    "      nid: 192.0.2.1@o2ib1\n      status: up\n      interfaces:\n"
                    "          0: ib0\n      tunables:\n          peer_credits: 8\n"
                    "      LND tunables:\n          peercredits_hiw: 4\n",
                    nid="192.0.2.1@o2ib1", peer_credits=8, peer_credits_hiw=4)

    def test_ip2nets_on_a_host_that_matches(self):
        here = IP2NETS.replace("203.0.113", "127.0.0")
        self.expect(here, interface="fab0@o2ib5", peer_credits=24)
        self.expect(here.replace("fab0", "lo"), nid="127.0.0.1@o2ib5", peer_credits=24)
        self.expect(here.replace("    interfaces:\n      0: fab0\n", ""), nid="127.0.0.1@o2ib5")
        self.expect(IP2NETS, "--nid", "203.0.113.9@o2ib5", interface="fab0@o2ib5", peer_credits=24)

    def test_ip2nets_on_any_other_host(self):
        self.refused(IP2NETS.replace("203.0.113", "240.9.9"), ":2:", "ip2nets")
        self.refused(IP2NETS.replace("113.*", "113.300"), ":6:", "ip2nets", "203.0.113.300")

    def test_a_first_ni_that_was_down(self):
        content = (SITE / "first-ni-down.yaml").read_text()
        self.expect(content, nid="203.0.113.20@o2ib")
        self.assertRegex(self.notes(content), r":4: .*203.0.113.20@o2ib\) was down")
        self.assertNotIn("down", self.notes(content, "--set", "interface=fab1"))

    def test_modprobe_options(self):
        self.expect(MODPROBE, interface="fab0@o2ib5", peer_credits=24, peer_credits_hiw=12,
                    conns_per_peer=2,
                    routes="o2ib8:203.0.113.250@o2ib5:0:0,o2ib8:203.0.113.251@o2ib5:0:0")

    def test_ways_to_write_the_same_modprobe_options(self):
        expected = self.settings(MODPROBE)
        for content in (
            *as_people_save(MODPROBE), MODPROBE.replace(" ", "\t"),
            MODPROBE.replace('"o2ib5(fab0)"', "o2ib5(fab0)"),
            MODPROBE.replace('"o2ib5(fab0)"', '"tcp0(eth0), o2ib5(fab0)[0,1]"'),
            MODPROBE.replace('networks="o2ib5(fab0)"', "'networks=\"o2ib5(fab0[0])\"'"),
            MODPROBE.replace("(fab0)", "") + "options ko2iblnd ipif_name=fab0\n",
            MODPROBE.replace('networks="o2ib5(fab0)"',
                             'ip2nets="o2ib(ib0) 240.9.*.*; \\\n o2ib5(fab0) 240.8.8.8 127.0.0.[1-9] '
                             '# ours; o2ib5(fab1) 127.*.*.*"'),
            MODPROBE.replace('networks="o2ib5(fab0)"', 'ip2nets="tcp(eth0), o2ib5 (fab0) 127.0.*.*"'),
            MODPROBE.replace(" routes=", " \\\n    routes="),
            MODPROBE.replace(" routes=", "\noptions lnet routes="),
            MODPROBE.replace("[250-251]@o2ib5", "250@o2ib5 203.0.113.251@o2ib5:0; "
                             "o2ib5 10.0.0.1@o2ib8; o2ib9 10.0.0.2@tcp # for the others"),
            MODPROBE.replace("conns_per_peer", "conns-per-peer"),
            "alias ko2iblnd-opa ko2iblnd\n" + MODPROBE + "options ko2iblnd-opa peer_credits=128\n"
            "install ko2iblnd /usr/sbin/ko2iblnd-probe\n",
        ):
            with self.subTest(content=content):
                self.assertEqual(self.settings(content), expected)

    def test_modprobe_options_that_are_dropped_are_named(self):
        notes = self.notes(MODPROBE + "options ko2iblnd map_on_demand=32 ntx=2048\n"
                           "options ksocklnd credits=8\noptions lnet networks=o2ib(fab1),tcp\n")
        for name in ("map_on_demand", "ntx", "ksocklnd", "an earlier networks", "net tcp"):
            self.assertIn(name, notes)

    def test_faults_in_modprobe_options(self):
        self.refused(MODPROBE.replace("peer_credits=", "peer_credts="), ":3:", '"peer_credits"?')
        self.refused(MODPROBE.replace("=24", " = 24"), ":3:", "NAME=VALUE")
        self.refused(MODPROBE.replace("=24", "=256"), ":3:", "1..255")
        self.refused(MODPROBE.replace('5"\n', "5\n"), ":2:", "quote is not closed")
        self.refused(MODPROBE.replace(" routes", "\nroutes"), ":3:", "backslash")
        self.refused(MODPROBE.replace("(fab0)", "(fab0"), ":2:", "not a network")
        self.refused(MODPROBE.replace("o2ib5(", "tcp("), ":2:", "no interface on an o2ib")
        self.refused(MODPROBE + 'options lnet ip2nets="o2ib *.*.*.*"', ":4:", "not both")
        self.refused('options lnet ip2nets="o2ib 240.9.9.*"', ":1:", "ip2nets")

    def test_route_files(self):
        for content in (
            ROUTES, *as_people_save(ROUTES), ROUTES.replace(" ", ""), ROUTES.replace(",", ""),
            ROUTES.replace("gateway: ", 'gateway: "').replace("o2ib,", 'o2ib",'),
            ROUTES.replace("[251-252]", "[251,252]").replace("priority: 1", "hop: -1, priority: 1"),
            "o2ib8 203.0.113.250@o2ib:1;\no2ib9 2 203.0.113.251@o2ib 203.0.113.252@o2ib;\n",
        ):
            with self.subTest(content=content):
                self.expect(content, *ON_O2IB, routes=THREE_ROUTES)
        self.refused(ROUTES.replace("hop", "hops"), ":2:", "not a route")
        self.refused(ROUTES + "o2ib7\t2\n", ":3:", "NET:GATEWAY")
        self.refused(ROUTES + ROUTES, "twice")

    def test_ranges_in_the_option_routes(self):
        both = "o2ib8:203.0.113.250@o2ib:0:0,o2ib8:203.0.113.251@o2ib:0:0"
        for text in ("o2ib8:203.0.113.[250-251]@o2ib", "o2ib8 203.0.113.[250,251]@o2ib"):
            self.expect("", *ON_O2IB, "--set", f"routes={text}", routes=both)
        self.expect("", *ON_O2IB, "--set", "routes=[tcp,o2ib[1-2]] 3 203.0.113.9@o2ib:7",
                    routes=",".join(f"{net}:203.0.113.9@o2ib:3:7" for net in ("tcp", "o2ib1", "o2ib2")))

    def test_several_files_in_turn(self):
        settings = self.ctl_json("config", "check", SITE / "modprobe.conf",
                                 SITE / "two-networks-no-routes.yaml", SITE / "lnet_routes.conf",
                                 *ON_O2IB)
        self.assertEqual([settings[name] for name in ("peer_credits", "peer_credits_hiw", "routes")],
                         [42, 12, THREE_ROUTES])

    def test_what_a_later_file_replaces_is_named_and_leaves_nothing_behind(self):
        later = self.write("net:\n- net type: o2ib44\n  local NI(s):\n  - interfaces: {0: fab9}\n"
                           "route:\n")
        words = ("config", "check", SITE / "two-networks.yaml", later, "--nid", "203.0.113.1@o2ib44")
        self.assertEqual(self.ctl_json(*words)["peer_credits"], 128)
        for part in "the NIs and tunables of", "the routes of":
            self.assertRegex(self.ctl(*words).stderr, f"{part} [^,]*two-networks.yaml")

    def test_the_documents_of_one_file_add_up(self):
        documents = [f"net:\n- net type: o2ib{n}\n  local NI(s):\n  - nid: 203.0.113.{n}@o2ib{n}\n"
                     f"    tunables: {{peer_credits: {n}0}}\n"
                     f"route:\n- {{net: o2ib{n}0, gateway: 203.0.113.9@o2ib1}}\n" for n in (1, 2)]
        self.expect("---\n".join(documents), "--nid", "203.0.113.1@o2ib1", peer_credits=10,
                    routes="o2ib10:203.0.113.9@o2ib1:0:0,o2ib20:203.0.113.9@o2ib1:0:0")

    def test_numbers_in_modprobe_options_mean_what_they_do_to_the_kernel(self):
        self.expect("options ko2iblnd peer_credits=020 peer_credits_hiw=0xa\n"
                    "options lnet live_router_check_interval=-1\n",
                    peer_credits=16, peer_credits_hiw=10, alive_router_check_interval=0)

    def test_the_export_of_a_site_with_5000_peers(self):
        counters = "".join(f"          counter_{i:02}: 12345\n" for i in range(36))
        nids = [f"203.0.113.{i % 250 + 1}@o2ib{i // 250 + 1}" for i in range(5000)]
        content = "peer:\n" + "".join(f"    - primary nid: {nid}\n      Multi-Rail: True\n"
                                      f"      peer ni:\n        - nid: {nid}\n{counters}" for nid in nids)
        self.assertGreater(len(content), 4 << 20)
        self.expect(content, *ON_O2IB, *RAILS, peers=",".join(nids))

    def test_the_export_of_a_site_with_432_routes(self):
        routes = [(f"o2ib{i // 12 + 1}", f"203.0.113.{i % 12 + 2}@o2ib") for i in range(432)]
        self.expect("route:\n" + "".join(f"- {{net: {net}, gateway: {nid}}}\n" for net, nid in routes),
                    *ON_O2IB, routes=",".join(f"{net}:{nid}:0:0" for net, nid in routes))


class SeveralNis(FileCase):
    def credits(self, content, *words):
        return [(ni["nid"], ni["tunables"]["peer_credits"])
                for net in self.settings(content, *words)["net"] for ni in net["local NI(s)"]]

    def test_a_file_means_its_first_ni_without_the_option(self):
        self.expect(TWO_NETWORKS + RAIL_SECTIONS, nid="198.51.100.20@o2ib3", peers="", udsp="",
                    discovery=True, health_sensitivity=100)
        self.assertRegex(self.ctl("config", "check", self.write(RAIL_SECTIONS), *ON_O2IB).stderr,
                         "needs multi_rail=on.*discovery.*peer, udsp")

    def test_each_ni_gets_its_networks_tunables(self):
        both = [("198.51.100.20@o2ib3", 16), ("203.0.113.20@o2ib", 42)]
        self.assertEqual(self.credits(TWO_NETWORKS, *RAILS), both)
        self.assertEqual(self.credits(TWO_NETWORKS + "multi_rail: on\n"), both)
        self.assertEqual(self.credits(TWO_NETWORKS, "--set", "interface=fab0,fab1"), both)
        self.assertEqual(self.credits(TWO_NETWORKS, "--nid", "203.0.113.7@o2ib,198.51.100.7@o2ib3"),
                         [("203.0.113.7@o2ib", 42), ("198.51.100.7@o2ib3", 16)])
        self.expect(MODPROBE.replace("(fab0)", "(fab0, fab1),o2ib6(fab2)"), *RAILS,
                    interface="fab0@o2ib5,fab1@o2ib5,fab2@o2ib6")

    def test_peer_udsp_and_global(self):
        self.expect(TWO_NETWORKS + RAIL_SECTIONS, *RAILS,
                    peers="203.0.113.5@o2ib+198.51.100.5@o2ib3,203.0.113.6@o2ib/single",
                    udsp="src=o2ib3+priority=0,dst=10.0.*.[1,3]@o2ib8+rte=203.0.113.250@o2ib",
                    discovery=False, lnet_retry_count=3, retry_count=5, health_sensitivity=50,
                    routes="o2ib7:198.51.100.250@o2ib3:0:0,o2ib8:203.0.113.250@o2ib:0:0")

    def test_the_output_is_a_file_with_the_same_meaning(self):
        content = TWO_NETWORKS + RAIL_SECTIONS + "multi_rail: on\n"
        printed = self.ctl("config", "check", self.write(content)).stdout
        self.assertEqual(self.settings(printed), self.settings(content))

    def test_faults(self):
        rails = TWO_NETWORKS + "multi_rail: on\n"
        self.refused(rails + "peer:\n- Multi-Rail: True\n", ":19:", "primary nid")
        self.refused(rails + RAIL_SECTIONS.replace("113.6", "113.5"), ":19:", "113.5@o2ib is given twice")
        self.refused(rails + "udsp:\n- src: o2ib\n", "a rule needs")
        self.refused(rails.replace("42", "256"), ":12:", "1..255")
        self.refused("nid: [192.0.2.1@o2ib, 192.0.2.1@o2ib0]\n", "given twice")
        self.refused("nid: 192.0.2.[1-33]@o2ib\n", "32 NIDs")
        self.refused("nid: 192.0.2.1@o2ib,192.0.2.1@o2ib1\nroutes: o2ib1:192.0.2.9@o2ib\n", "already")

    def test_a_routers_settings_in_each_form(self):
        buffers = "buffers: {tiny: 2048, small: 16384, large: 512}\n"
        for content in (
            "routing:\n    enable: 1\n" + buffers,
            "routing:\n- cpt[0]:\n    tiny: {npages: 0, nbuffers: 2048}\n- enable: 1\n" + buffers,
            "options lnet forwarding=\"enabled\" tiny_router_buffers=2048 small_router_buffers=16384 "
            "large_router_buffers=512\n",
        ):
            self.expect(content, forwarding=True, tiny_router_buffers=2048,
                        small_router_buffers=16384, large_router_buffers=512)


class Released(FileCase):
    def test_files_mean_what_they_did_to_release_0_1(self):
        """The data is what that release's o2ctl printed: its defaults, and what each file changed."""
        released = json.loads((SOURCE / "tests/data/released-settings.json").read_text())
        for case in released["cases"]:
            content = case["text"] if "text" in case else (SOURCE / case["file"]).read_text()
            with self.subTest(content=content):
                self.expect(content, *case.get("words", []),
                            **{**released["defaults"], **case["settings"]})


if __name__ == "__main__":
    unittest.main()
