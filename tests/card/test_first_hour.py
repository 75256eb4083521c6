#!/usr/bin/env python3
# SPDX-License-Identifier: BSD-3-Clause
"""A rehearsal of first-hour on the mlx5 model, where a local shell stands in for ssh."""
import subprocess
import tempfile
import unittest
from pathlib import Path

FIRST_HOUR = Path(__file__).with_name("first-hour")


def first_hour(*arguments):
    with tempfile.NamedTemporaryFile("r") as report:
        run = subprocess.run([FIRST_HOUR, "192.0.2.1", "192.0.2.2", "--quick", "--via", "sh -c",
                              "--report", report.name, *arguments], capture_output=True, text=True)
        return run.returncode, report.read() + run.stderr


class FirstHour(unittest.TestCase):
    def test_a_sound_device_passes_and_is_not_called_a_card(self):
        status, report = first_hour("--only", "2.2, mlx5 to verbs|mlx5 to verbs: GET|measure .*packed")
        self.assertEqual(status, 0, report)
        self.assertIn("PASSED: 5 checks passed", report)
        self.assertIn("the mlx5 device model, not on a card", report)
        self.assertRegex(report, r"mlx5 to verbs: GET \| passed \| [1-9]\d* delivered")
        self.assertRegex(report, r"packed \(million/s\)( \| [\d.e+-]+ \([^|]*\)){2} \|")

    def test_a_failure_is_reported_with_its_cause(self):
        status, report = first_hour("--only", "^verbs to verbs: PUT$", "--set", "allow=192.0.2.9@o2ib")
        self.assertEqual(status, 1, report)
        self.assertIn("**FAILED", report)
        self.assertIn("it is not on the allow list", report)

    def test_lustres_port_is_refused(self):
        status, report = first_hour("--set", "service=987")
        self.assertEqual(status, 2)
        self.assertIn("Lustre's", report)


if __name__ == "__main__":
    unittest.main()
