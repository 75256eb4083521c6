# SPDX-License-Identifier: BSD-3-Clause
"""A project that has o2pmd as a meson subproject, here without mlx5, builds and runs hello."""
import json
import pathlib
import shutil
import subprocess
import tempfile
import unittest

from installed import SOURCE, run

PROJECT = """
project('user', 'c')
executable('hello', 'hello.c', dependencies: dependency('o2pmd', fallback: 'o2pmd'))
"""


class Subproject(unittest.TestCase):
    def test_it_installs_nothing_and_hello_links_it_static_or_shared(self):
        with tempfile.TemporaryDirectory() as scratch:
            top = pathlib.Path(scratch)
            (top / "meson.build").write_text(PROJECT)
            (top / "subprojects").mkdir()
            (top / "subprojects/o2pmd").symlink_to(SOURCE)
            shutil.copy(SOURCE / "app/examples/hello.c", top)

            run("meson", "setup", "build", "--buildtype=plain", "--force-fallback-for=o2pmd",
                "-Do2pmd:mlx5=disabled", cwd=top)
            self.assertEqual(json.loads(run("meson", "introspect", "--installed", "build", cwd=top)), {})
            for kind in ("static", "shared"):
                if kind == "shared":
                    run("meson", "configure", "build", "-Do2pmd:default_library=shared", cwd=top)
                run("ninja", "-C", "build", "hello", cwd=top)
                dynamic = run("readelf", "-d", top / "build/hello")
                self.assertEqual("libo2pmd.so" in dynamic, kind == "shared")
                self.assertNotIn("libmlx5", dynamic)
                done = subprocess.run([top / "build/hello", "nonsense"], capture_output=True,
                                      text=True, check=False)
                self.assertEqual(done.returncode, 1)
                self.assertIn("nonsense", done.stderr)


if __name__ == "__main__":
    unittest.main()
