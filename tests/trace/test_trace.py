# SPDX-License-Identifier: BSD-3-Clause
"""Trace points reach a trace that babeltrace2 can read, and do nothing while they are off."""
import pathlib
import re
import tempfile
import unittest

from installed import BUILD, run


def traced(program, pattern):
    """Returns what a program printed, and the events that it recorded."""
    with tempfile.TemporaryDirectory() as folder:
        output = run(BUILD / "tests/trace" / program, "-m16", "--no-huge", f"--trace={pattern}",
                     f"--trace-dir={folder}")
        recorded = any(pathlib.Path(folder).rglob("channel*"))
        return output, run("babeltrace2", folder).splitlines() if recorded else []


class Trace(unittest.TestCase):
    def test_events_come_in_order_with_their_fields(self):
        _, (first, second) = traced("fire-fp", r"o2\.tx")
        self.assertRegex(first, r'o2.tx.state: .*peer = (42|0x2A), state = "slow path", status = ')
        self.assertRegex(second, r'o2.tx.state: .*peer = (43|0x2B), state = "fast path"')

    def test_a_data_path_point_records_only_if_it_was_compiled_in(self):
        output, events = traced("fire", r"o2\.tx")
        self.assertEqual(re.findall(r"\d+", output), [str(len(events))] * 2)

    def test_a_point_that_is_off_does_not_evaluate_its_arguments(self):
        self.assertEqual(traced("fire-fp", r"o2\.conn"), ("2 compiled in, 0 evaluated\n", []))


if __name__ == "__main__":
    unittest.main()
