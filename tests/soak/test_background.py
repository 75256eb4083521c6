# SPDX-License-Identifier: BSD-3-Clause
"""The soak survives the exit of the shell that put it in the background while a node is stopped."""
import subprocess
import unittest

from installed import BUILD

# With job control, as at a terminal, the soak gets a process group that the shell's exit orphans.
SHELL = """
set -m
"$1" --seconds 3 --seed 1 --rate 200 --fault-ms 50 &
soak=$!
while [ -e /proc/$soak ]; do
    for node in $(</proc/$soak/task/$soak/children); do
        grep -qs '^State:.T' /proc/$node/status && echo "a node is stopped" && exit
    done
    sleep 0.01
done
"""


class Background(unittest.TestCase):
    def test_the_shell_exits(self):
        # The soak holds the pipe, so this returns only when the soak has ended too.
        output = subprocess.run(["bash", "-c", SHELL, "bash", BUILD / "tests/soak/o2-soak"],
                                stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True,
                                start_new_session=True, check=True).stdout
        self.assertIn("a node is stopped\n", output)
        self.assertTrue(output.endswith("passed\n"), output[-2000:])


if __name__ == "__main__":
    unittest.main()
