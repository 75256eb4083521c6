# SPDX-License-Identifier: BSD-3-Clause
"""Release 0.1.0: its recorded ABI, and a build of it from the repository's history."""
import pathlib
import subprocess
import sys
import unittest

from installed import BUILD

HERE = pathlib.Path(__file__).parent
ABI = HERE / "libo2pmd-0.1.0-x86_64.abi"
OLD_SOURCE = BUILD / "tests/compat/released/source"
OLD_BUILD = BUILD / "tests/compat/released/build"


def main():
    """Builds the release and runs the caller's tests. Exits with 77 where there is no history."""
    done = subprocess.run([HERE / "build-released", OLD_BUILD.parent], check=False, text=True,
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    if done.returncode != 0:
        print(done.stdout, end="")
        sys.exit(done.returncode)
    unittest.main()
