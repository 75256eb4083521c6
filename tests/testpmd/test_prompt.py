# SPDX-License-Identifier: BSD-3-Clause
"""The prompt, through a terminal, and commands from a file."""

import termios
import unittest

from nodes import A, B, NodeTest, until

PROMPT = "o2-testpmd> "


class Prompt(NodeTest):
    def setUp(self):
        super().setUp()
        self.tty = self.terminal()
        self.modes = termios.tcgetattr(self.tty.slave)
        ends = dict.fromkeys(("stdin", "stdout", "stderr"), self.tty.slave)
        self.server = self.node(A).ready()
        self.user = self.node(B, "-i", text=True, **ends)
        self.tty.expect(PROMPT)

    def command(self, line):
        self.tty.type(line + "\r")
        return self.tty.expect(f"\n(.*?){PROMPT}")[1]

    def await_output(self, line, text):
        until(lambda: text in " ".join(self.command(line).split()), text)

    def test_a_session(self):
        self.assertIn("set peer NID", self.command("start"))
        self.command(f"connect {A}")
        self.await_output("show peers", f"{A} up o2pmd 1 128")
        self.command(f"disconnect {A}")
        self.await_output("show peers", f"{A} down")
        self.assertIn("from 0 to 1m", self.command("set size 9g"))
        for line in f"set peer {A}", "set size 4k", "set verify on", "set count 1234":
            self.assertEqual(self.command(line).strip(), "")
        self.tty.type("start\rwait\r")
        self.tty.expect(f"4 KiB +1234 .*{PROMPT}")
        self.assertRegex(self.command("show port stats"), r"delivered +1234 +0\s")
        self.assertRegex(self.command("show port xstats"), r"tx_messages +12\d\d\s")
        self.command("clear port stats")
        self.assertRegex(self.command("show port stats"), r"delivered +0 +0\s")
        self.assertRegex(self.command("show port xstats"), r"tx_messages +0\s")
        self.assertRegex(self.command("show port info"), "driver +shm")
        self.assertRegex(self.command("show config"), "peer_credits +128")
        for mistake, hint in [("frobnicate", "start with one of: start stop"),
                              ("show stats", "Usage: show port stats.*or: show peers"),
                              ("set sise 8", "OPTION is one of: .* size ")]:
            self.tty.type(mistake + "\r")
            self.tty.expect(f"{hint}.*?{PROMPT}")
        self.await_output("show peers", f"{A} up")
        self.tty.type("quit\r")
        self.user.wait()

    def test_traffic_runs_until_stop_or_ctrl_c(self):
        for line in f"set peer {A}", "set rate 1k":
            self.command(line)
        for ending in "stop\r", "\x03":
            self.command("clear")
            self.command("start")
            until(lambda: "delivered 0 " not in " ".join(self.command("show port stats").split()),
                  "traffic")
            self.assertIn("stop it first", self.command("set size 16"))
            self.tty.type(ending)
            self.tty.expect(rf"8 B +[1-9]\d* .*{PROMPT}")
            self.assertIn("stopped", self.command("show port stats"))
        self.tty.type("\x04")
        self.user.wait()

    def test_a_peer_that_left_cleanly_shows_no_error(self):
        self.command(f"connect {A}")
        self.await_output("show peers", f"{A} up")
        self.server.signal().wait()
        self.await_output("show peers", f"{A} down")
        self.assertRegex(self.command("show peers"), rf"{A} +down +o2pmd .* [\d.]+ [num]?s\s*$")

    def test_completion_and_help(self):
        self.tty.type("sh\tpo\tx\t\r")
        self.tty.expect(f"tx_messages.*{PROMPT}")
        self.tty.type("set patt\tsideways\r")
        self.tty.expect(f"not one of one-way.*{PROMPT}")
        self.assertRegex(self.command("help"), r"(?s)show peers +their state.*\n +warmup")
        self.tty.type("show ?")
        self.tty.expect("messages sent and served")

    def test_a_signal_restores_the_terminal(self):
        self.assertNotEqual(termios.tcgetattr(self.tty.slave), self.modes)
        self.user.signal().wait()
        self.assertEqual(termios.tcgetattr(self.tty.slave), self.modes)


class Files(NodeTest):
    def script(self, name, text):
        path = self.folder / name
        path.write_bytes(text.encode())
        return path

    def test_commands_from_a_file(self):
        self.node(A)
        inner = self.script("inner", "set op get\nstart")
        outer = self.script("outer", "\ufeff# two runs\r\nset count 10 \r\n\r\nstart\r\nwait\r\n"
                                     f"sleep 0.01\r\nshow peers\r\nload {inner}\r\n")
        results = self.client("--cmdline-file", outer).results()
        self.assertEqual([(r["op"], r["delivered"]) for r in results], [("put", 10), ("get", 10)])

    def test_a_bad_line_is_named_and_ends_the_file(self):
        for line, message in [("strat", "not a command: strat"), ("set size big", "'big'"),
                              (f"load {self.folder}/bad", "load each other")]:
            client = self.client("--cmdline-file", self.script("bad", f"clear\n{line}\nstart\n"))
            self.assertEqual(client.results(2), [])
            self.assertIn("bad:2: ", client.err)
            self.assertIn(message, client.err)


if __name__ == "__main__":
    unittest.main()
