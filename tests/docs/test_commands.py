# SPDX-License-Identifier: BSD-3-Clause
"""Runs the demo, and each page's marked blocks: see "Documentation" in doc/contributing.md."""
import contextlib
import os
import pathlib
import signal
import subprocess
import tempfile
import unittest

from installed import BUILD, SOURCE, Installation, run
from pages import blocks, pages

PAGE_SECONDS = 180


def script_of(page):
    script = ""
    for block in blocks(page):
        if "file" in block.marks:
            script += f"cat >{block.marks['file']} <<'END OF FILE'\n{block.text}END OF FILE\n"
        elif "test" in block.marks:
            script += block.text
    return script


def run_script(script, folder, env):
    """Returns its exit status and output. What it leaves in the background ends with it."""
    with tempfile.TemporaryFile("w+", errors="replace") as output:
        with subprocess.Popen(["bash", "-exo", "pipefail", "-c", script], cwd=folder, env=env,
                              stdin=subprocess.DEVNULL, stdout=output, stderr=output,
                              start_new_session=True) as shell:
            with contextlib.suppress(subprocess.TimeoutExpired):
                shell.wait(PAGE_SECONDS)
            with contextlib.suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGKILL)
        output.seek(0)
        return shell.returncode, output.read()


def mirror_top_level(folder):
    folder.mkdir()
    for name in ("app", "config", "doc", "drivers", "lib", "tests"):
        (folder / name).symlink_to(SOURCE / name)
    (folder / "build").symlink_to(BUILD)
    return folder


class Commands(unittest.TestCase):
    def test_the_demo(self):
        output = run(SOURCE / "app/demo.sh", timeout=300)
        self.assertIn("Everything arrived intact", output)
        self.assertNotIn("ninja", output)

    def test_the_demo_shows_why_its_build_failed(self):
        with tempfile.TemporaryDirectory() as build:
            pathlib.Path(build, "build.ninja").write_text("")
            done = subprocess.run([SOURCE / "app/demo.sh"], env={**os.environ, "O2_BUILD": build},
                                  capture_output=True, text=True, check=False)
        self.assertEqual(done.returncode, 1)
        self.assertIn("unknown target", done.stderr)

    def test_marked_blocks(self):
        scripts = {page: script_of(page) for page in pages() if script_of(page)}
        self.assertTrue(scripts)
        with tempfile.TemporaryDirectory() as scratch:
            site = Installation(pathlib.Path(scratch, "root"))
            for page, script in scripts.items():
                with self.subTest(page.name):
                    folder = mirror_top_level(pathlib.Path(scratch, page.stem))
                    status, output = run_script(script, folder, site.env)
                    self.assertEqual(status, 0, output)


if __name__ == "__main__":
    unittest.main()
