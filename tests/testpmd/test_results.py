# SPDX-License-Identifier: BSD-3-Clause
"""Acceptance runs, saved results, and what the report says of a cluster."""

import json
import random
import unittest
from pathlib import Path

from nodes import A, C, TESTPMD, NodeTest, Page

SAVED = Path(__file__).with_name("results-0.1.jsonl")  # As release 0.1.0 printed it.
MARKUP = "<script>document.title='run'</script><b>&amp;\"'"


def nid(index):
    return f"10.0.{index // 250}.{index % 250 + 1}@o2ib"


def cluster(hosts, seed, noise, slow=(), partners=None, pattern="pairs"):
    """A result whose rates scatter by that noise. slow maps a host or a pair to its share."""
    dice, slow = random.Random(seed), dict(slow)
    pairs = []
    for source in range(hosts):
        for step in range(1, (partners or hosts - 1) + 1):
            target = (source + step * (37 if partners else 1)) % hosts
            share = min(slow.get(key, 1) for key in (source, target, (source, target)))
            pairs.append({"from": nid(source), "to": nid(target), "from_index": source,
                          "to_index": target, "sent": 1000,
                          "msgs_per_s": 1e4 * share * dice.lognormvariate(0, noise)})
    rate = sum(pair["msgs_per_s"] for pair in pairs) / 2
    return {"event": "result", "nid": nid(0), "driver": "shm", "op": "put", "size": 1 << 20,
            "pattern": pattern, "sent": 1, "msgs_per_s": rate, "bytes_per_s": rate * (1 << 20),
            "errors": [], "pairs": pairs,
            "hosts": [{"nid": nid(index), "rank": index, "host": MARKUP, "device": MARKUP,
                       "error_counters": {}} for index in range(hosts)]}


class SavedTest(NodeTest):
    def save(self, *results, name="saved.jsonl"):
        path = self.folder / name
        path.write_text("".join(json.dumps(result) + "\n" for result in results))
        return path

    def load(self, path, *options):
        return self.start(TESTPMD, "--load", path, "--json", *options)


class Judging(SavedTest):
    def named(self, results):
        judged = self.load(self.save(*results)).results()
        return [([host["nid"] for host in result["outliers"]],
                 [(pair["from"], pair["to"]) for pair in result["slow_pairs"]])
                for result in judged]

    def test_one_slow_host_is_named_in_20_runs_of_20_and_no_other(self):
        for hosts, noise, share in (3, 0.1, 0.04), (4, 0.3, 0.04), (4, 0.02, 0.5), (32, 0.1, 0.5):
            with self.subTest(hosts=hosts, noise=noise):
                runs = [cluster(hosts, seed, noise, {seed % hosts: share}) for seed in range(20)]
                self.assertEqual(self.named(runs), [([nid(seed % hosts)], []) for seed in range(20)])

    def test_noise_alone_names_nobody(self):
        for hosts, noise in (2, 0.1), (3, 0.15), (4, 0.3), (8, 0.5), (32, 0.3):
            with self.subTest(hosts=hosts, noise=noise):
                runs = [cluster(hosts, seed, noise) for seed in range(20)]
                self.assertEqual(self.named(runs), [([], [])] * 20)

    def test_a_slow_link_is_not_blamed_on_a_host(self):
        runs = [cluster(2, 1, 0.02, {(1, 0): 0.04}), cluster(6, 1, 0.02, {(1, 0): 0.5})]
        self.assertEqual(self.named(runs), [([], [(nid(1), nid(0))])] * 2)

    def test_a_run_in_which_most_pairs_are_slow_does_not_pass_for_healthy(self):
        across = {(a, b): 0.04 for a in range(8) for b in range(8) if a // 4 != b // 4}
        racks, healthy = self.load(self.save(cluster(8, 1, 0.05, across),
                                             cluster(8, 1, 0.5))).results()
        self.assertEqual([racks["slow_majority"][key] for key in ("slow_pairs", "pairs")], [32, 56])
        self.assertNotIn("slow_majority", healthy)
        report = self.folder / "report.html"
        self.load(self.save(racks), "--report", report).wait()
        self.assertIn("most pairs are slow: 32 of 56", Page(report).text)
        self.assertNotIn("no host or link stands out", Page(report).text)

    def test_a_slow_rail(self):
        result = cluster(4, 1, 0.02, {3: 0.1}, pattern="rails")
        result["pairs"] = [p for p in result["pairs"] if p["from_index"] < 2 <= p["to_index"]]
        self.assertEqual(self.load(self.save(result)).result()["bad_rails"], [nid(3)])


class Saved(SavedTest):
    def test_results_of_the_last_release_still_open(self):
        report = self.folder / "report.html"
        before = [event for event in map(json.loads, SAVED.read_text().splitlines())
                  if event["event"] == "result"]
        after = self.load(SAVED, "--compare", SAVED, "--report", report).results()
        self.assertEqual(len(after), 2)
        for old, new in zip(before, after):
            for key in old.keys() - {"hosts", "outliers", "slow_pairs", "pairs"}:
                self.assertEqual(new[key], old[key], key)
            self.assertEqual([host["nid"] for host in new["outliers"]], [C])
        self.assertRegex(Page(report).text, f"(?s)is slow.*slow host, sends at .*{C}")

    def test_what_got_worse_is_named(self):
        latency = {"latency_samples": 500, "latency_us": {"p50": 2.0, "p99": 9.0}}
        before = self.save({**cluster(4, 1, 0.02), **latency}, name="before")
        latency["latency_us"] = {"p50": 2.1, "p99": 20.0}
        after = self.save({**cluster(4, 2, 0.02, {2: 0.3}), **latency})
        whats = [item["what"] for item in self.load(after, "--compare", before).result(1)["regressions"]]
        self.assertEqual(whats[:2], ["bandwidth", "p99"])
        self.assertRegex(whats[2], f"rate of {nid(2)}")
        self.load(after, "--compare", before, "--tolerance", 200).wait()
        self.load(before, "--compare", after).wait()
        self.assert_one_complaint(self.load(after, "--compare", SAVED), 1, "no result of that traffic")

    def test_a_link_that_got_worse_is_named(self):
        before = self.save(cluster(8, 1, 0.02), name="before")
        after = self.save(cluster(8, 2, 0.02, {(1, 0): 0.5}))
        self.assertEqual([item["what"] for item in
                          self.load(after, "--compare", before).result(1)["regressions"]],
                         [f"the rate from {nid(1)} to {nid(0)}"])

    def test_files_that_are_not_results(self):
        path = self.folder / "file"
        for text, message in [("", "no result"), ('{"event":"ready"}\n size rate\n', "file:2: "),
                              ('{"event":"result"', "file:1: ")]:
            path.write_text(text)
            self.assert_one_complaint(self.load(path), 2, message)
        path.write_text("\ufeff" + json.dumps(cluster(2, 1, 0), indent=2).replace("\n", "\r\n"))
        self.assertEqual(len(self.load(path).results()), 1)

    def test_members_of_the_wrong_type_do_no_harm(self):
        odd = {"event": "result", "errors": [7], "hosts": [3, {}], "op": [], "run": {"command": [1]},
               "pairs": [{"from_index": 9, "to_index": -1, "msgs_per_s": 1}, None],
               "latency_distribution": [[1.0], "x"]}
        self.load(self.save(odd), "--report", self.folder / "odd.html").wait(1)


class Acceptance(SavedTest):
    def test_intervals_gates_and_percentiles(self):
        server = self.node(A, "--interval", 0.1)
        client = self.client("--rate", 100, "--count", 50, "--size", "4k", "--interval", 0.1,
                             "--min-gbps", 1)
        result, rows = client.result(1), client.events("interval")
        self.assertRegex(result["errors"][0], r"0\.00\d+ Gb/s is below --min-gbps 1")
        self.assertAlmostEqual(result["gbits_per_s"], result["bytes_per_s"] * 8e-9)
        self.assertEqual(sorted(result["latency_percentiles"]), ["max", "p50"])
        self.assertGreater(len(rows), 0)
        self.assertIn(sum(row["completed"] for row in rows), range(1, 51))
        self.assertEqual([row["latency_samples"] for row in rows], [row["completed"] for row in rows])
        self.assertGreater(len(server.signal().wait().events("interval")), 0)
        table = self.start(TESTPMD, "--load", self.save({**result, "errors": []})).wait().out
        self.assertRegex(table, r"Gb/s .* samples .*\n +4 KiB .* 0\.00\d .*s +- +- .*s +50 ")


class Pages(SavedTest):
    def report(self, hosts, slow, **how):
        path = self.folder / f"{hosts}.html"
        self.load(self.save(cluster(hosts, 1, 0.05, slow, **how)), "--report", path).wait()
        return path

    def check(self, path, finding):
        page = Page(path)
        self.assertRegex(page.text, f"o2-testpmd report\\s+Part of the fabric is slow.*\\s+.*{finding}")
        self.assertIn(MARKUP, page.text)
        self.assertEqual(page.all("script") + page.all("b"), [])
        self.assertLessEqual(len(page.all("rect")), 48 * 48)

    def pages(self):
        yield self.report(2, {(1, 0): 0.04}), f"slow pair, at [34](\\.\\d)?% .*Gb/s.*{nid(1)} to {nid(0)}"
        yield self.report(1000, {777: 0.04}, partners=6), f"slow host, .* at (4|[34]\\.\\d)% .*{nid(777)}"

    def test_pages_for_2_and_1000_hosts(self):
        for path, finding in self.pages():
            self.check(path, finding)


if __name__ == "__main__":
    unittest.main()
