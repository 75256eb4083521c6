# SPDX-License-Identifier: BSD-3-Clause
"""Building what the benchmark runs, and finding the newest UCX."""
import json
import os
import pathlib
import re
import shutil
import subprocess
import sys

SOURCE = pathlib.Path(__file__).resolve().parents[2]

# The targets are set against this release.
UCX_WANTED = (1, 22)


def quietly(*command):
    """Runs a command, and returns its output if it fails, else None."""
    try:
        done = subprocess.run(list(map(str, command)), stdout=subprocess.PIPE, text=True,
                              stderr=subprocess.STDOUT, check=False)
    except OSError as error:
        return str(error)
    return done.stdout + f"{command[0]} failed" if done.returncode else None


def build_options(build):
    path = build / "meson-info/intro-buildoptions.json"
    options = json.loads(path.read_text(encoding="utf-8")) if path.exists() else []
    return {option["name"]: option["value"] for option in options}


def make(build, targets):
    """Installs missing packages, and builds these targets, or with none, everything."""
    print(f"Installing what is missing, and building in {build}", file=sys.stderr, flush=True)
    commands = [[SOURCE / "config/install-packages", "build", "test"]]
    if not (build / "build.ninja").exists():
        commands.append(["meson", "setup", "-Dtests=enabled", "-Dlean_intrinsics=true", build,
                         SOURCE])
    elif build_options(build).get("tests") != "enabled":
        commands.append(["meson", "configure", "-Dtests=enabled", build])
    for command in [*commands, ["ninja", "-C", build, *targets]]:
        if failure := quietly(*command):
            sys.exit(failure)


def check_optimised(build, results):
    options = build_options(build)
    if options and (options["optimization"] not in "23" or options["checks"]):
        results.note(f"{build} is not an optimised build, so o2pmd's figures are too low")


def ucx_version(folder):
    """That of the UCX whose programs are in this folder, as a tuple; or an empty one."""
    try:
        text = subprocess.run([folder / "ucx_info", "-v"], capture_output=True, text=True,
                              check=False).stdout
    except OSError:
        return ()
    found = re.search(r"(\d+)\.(\d+)\.(\d+)", text)
    return tuple(map(int, found.groups())) if found and (folder / "ucx_perftest").exists() else ()


def newest_ucx(build, results, may_install):
    """The newest ucx_perftest on PATH or in the build folder, where conda-forge's is installed."""
    prefix = build / "ucx"

    def newest():
        folders = {prefix / "bin", *map(pathlib.Path, os.get_exec_path())}
        return max((ucx_version(folder), folder) for folder in folders)

    version, folder = newest()
    installer = next(filter(shutil.which, ["micromamba", "mamba", "conda"]), None)
    if version < UCX_WANTED and may_install and installer and not prefix.exists():
        print(f"Installing conda-forge's UCX in {prefix}", file=sys.stderr, flush=True)
        if failure := quietly(installer, "create", "-y", "-p", prefix, "--override-channels",
                              "-c", "conda-forge", "ucx"):
            results.note(f"conda-forge's UCX was not installed: {failure[-200:]}")
        version, folder = newest()
    if not version:
        return "ucx_perftest"
    results.hosts["UCX"] = ".".join(map(str, version))
    print(f"UCX {results.hosts['UCX']}, from {folder}", file=sys.stderr, flush=True)
    if version < UCX_WANTED:
        results.note("The targets are set against UCX 1.22 or later: put that on PATH, or "
                     "micromamba, with which this program installs it")
    return str(folder / "ucx_perftest")
