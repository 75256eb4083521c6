# SPDX-License-Identifier: BSD-3-Clause
"""config/install-packages, with stand-ins for the package managers and sudo."""
import pathlib
import shutil
import subprocess
import tempfile
import unittest

from installed import SOURCE

UTILITIES = "awk dirname echo env grep paste realpath sort xargs".split()


class InstallPackages(unittest.TestCase):
    def setUp(self):
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.bin = pathlib.Path(scratch.name)
        self.log = self.bin / "log"
        self.log.touch()
        for name in UTILITIES:
            (self.bin / name).symlink_to(shutil.which(name))
        self.stand_in("id", "echo 1000")
        self.stand_in("sudo", f'echo "$*" >>{self.log}')
        self.stand_in("pkg-config", "exit 1")

    def stand_in(self, name, script):
        (self.bin / name).write_text(f"#!/bin/sh\n{script}\n")
        (self.bin / name).chmod(0o755)

    def debian(self, missing, plan=""):
        self.stand_in("dpkg-query", f'case "$4" in {missing}) exit 1;; esac; echo installed')
        self.stand_in("apt-get", f'[ "$1" = --simulate ] && echo "{plan}"')

    def install(self):
        return subprocess.run([SOURCE / "config/install-packages", "build"], text=True,
                              env={"PATH": str(self.bin)}, capture_output=True, check=False)

    def test_sudo_is_not_used_when_nothing_is_missing(self):
        self.debian("nothing")
        self.assertEqual((self.install().returncode, self.log.read_text()), (0, ""))

    def test_missing_packages_are_listed_then_installed(self):
        self.debian("meson|gcc", "Inst cpp (12)\nInst gcc (12)\nInst meson (1)")
        done = self.install()
        self.assertEqual(done.returncode, 0, done.stderr)
        self.assertIn("cpp gcc meson", done.stdout)
        self.assertRegex(self.log.read_text(), r"--no-remove install .* gcc meson\n")

    def test_a_plan_that_replaces_the_rdma_stack_is_refused(self):
        for plan in ("Inst libibverbs1 [2307mlnx47] (44.0)", "Remv mlnx-ofed-basic [23.07]"):
            self.debian("libdpdk-dev", plan)
            done = self.install()
            self.assertEqual(done.returncode, 1)
            self.assertIn(plan.split()[1], done.stderr)
            self.assertNotIn("install", self.log.read_text())

    def test_a_vendors_libraries_are_enough(self):
        self.debian("libdpdk-dev|libibverbs-dev|librdmacm-dev")
        self.stand_in("pkg-config", "exit 0")
        self.assertEqual((self.install().returncode, self.log.read_text()), (0, ""))

    def test_without_sudo_it_says_what_root_must_run(self):
        self.debian("meson", "Inst meson (1)")
        (self.bin / "sudo").unlink()
        done = self.install()
        self.assertEqual(done.returncode, 1)
        self.assertRegex(done.stderr, "as root, run: .*install-packages build")

    def test_dnf_is_kept_away_from_the_installed_rdma_stack(self):
        self.stand_in("dnf", "exit 1")
        self.stand_in("rpm", 'case "$*" in -qa*) printf "bash\\nlibibverbs\\nmlnx-tools\\n";;'
                             '*dpdk-devel) exit 1;; esac')
        done = self.install()
        self.assertEqual(done.returncode, 0, done.stderr)
        self.assertIn("--exclude=libibverbs,mlnx-tools install dpdk-devel\n", self.log.read_text())


if __name__ == "__main__":
    unittest.main()
