# SPDX-License-Identifier: BSD-3-Clause
"""Installs the build into a scratch folder, for tests that use o2pmd as its users do."""
import os
import pathlib
import re
import subprocess

BUILD = pathlib.Path(os.environ["O2_BUILD"])
SOURCE = pathlib.Path(os.environ["O2_SOURCE"])


def run(*command, **options):
    """Returns a command's standard output. If it fails, the error holds all that it printed."""
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    if done.returncode != 0:
        raise AssertionError(f"{command} exited with {done.returncode}:\n"
                             f"{done.stdout}{done.stderr}")
    return done.stdout


class Installation:
    """What "meson install" gives, and an environment in which programs find it."""

    def __init__(self, folder):
        run("meson", "install", "-C", BUILD, "--no-rebuild", "--quiet", "--destdir", folder)
        pc_file = next(pathlib.Path(folder).rglob("o2pmd.pc"))
        text = re.sub("^prefix=", f"prefix={folder}", pc_file.read_text(), flags=re.M)
        pc_file.write_text(text)

        self.prefix = pathlib.Path(re.search("^prefix=(.*)", text, re.M)[1])
        self.libdir = pc_file.parent.parent
        self.env = dict(os.environ)
        for name, path in (("PATH", self.prefix / "bin"), ("LD_LIBRARY_PATH", self.libdir),
                           ("PKG_CONFIG_PATH", pc_file.parent)):
            self.env[name] = os.pathsep.join(filter(None, (str(path), os.environ.get(name))))

    def run(self, *command, **options):
        return run(*command, env=self.env, **options)

    def flags(self, *options):
        return self.run("pkg-config", *options, "o2pmd").split()
