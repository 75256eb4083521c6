# SPDX-License-Identifier: BSD-3-Clause
"""The cluster report as Debian's headless chromium builds it, for 2 hosts and for 1,000."""

import shutil
import subprocess
import sys
import unittest

import test_results
from nodes import PATIENCE


class Browser(test_results.Pages):
    def test_a_browser_sees_the_same(self):
        for path, finding in self.pages():
            command = ["chromium", "--headless", "--no-sandbox", "--disable-gpu", "--dump-dom",
                       "--host-resolver-rules=MAP * ~NOTFOUND", "--disable-background-networking",
                       f"--user-data-dir={self.folder}/profile", path.as_uri()]
            dom = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE, check=True)
            path.write_text(dom.stdout)
            self.assertIn("<title>o2-testpmd report</title>", dom.stdout)
            self.check(path, finding)


if __name__ == "__main__":
    if not shutil.which("chromium"):
        print("chromium is not installed")
        sys.exit(77)
    unittest.main()
