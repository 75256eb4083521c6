#!/usr/bin/env python3
# SPDX-License-Identifier: BSD-3-Clause
"""cycles.py SOURCE BUILD: fails if modules or folders of app/, lib/ and drivers/ form a cycle.

A file depends on each header that it includes, and on the file that defines each symbol which its
object leaves undefined. A module is a header together with the files of its folder that implement
it, that is, which have its name or define something that it declares. A file that implements two
headers joins them into one module. Every other file, and so each public header, is a module alone.
A subfolder counts as a folder of its own.
"""
import collections
import graphlib
import json
import os
import pathlib
import re
import subprocess
import sys

ROOTS = ("app", "lib", "drivers")


def code_of(path):
    return re.sub(r"/\*.*?\*/|//[^\n]*", "", path.read_text(), flags=re.S)


def declared_in(header):
    """The names outside macros, braces and parameter lists."""
    text = re.sub(r"^#(.*\\\n)*.*", "", code_of(header), flags=re.M)
    count = 1
    while count:
        text, count = re.subn(r"\{[^{}]*\}|\([^()]*\)", " ", text)
    return set(re.findall(r"\w+", re.sub(r"\b(struct|union|enum) \w+", "", text)))


def include_edges(top, files):
    search = [top / "lib/include", top / "lib", top / "drivers"]
    for file in files:
        for name in re.findall(r'^\s*#\s*include [<"](.*)[">]', code_of(file), re.M):
            paths = (pathlib.Path(os.path.normpath(folder / name))
                     for folder in (*file.parents, *search))
            if header := next((path for path in paths if path in files), None):
                yield file, header, f"includes {name}"


Object = collections.namedtuple("Object", "source target defined undefined")


def read_objects(build, files):
    objects, unbuilt = [], set()
    for entry in json.loads((build / "compile_commands.json").read_text()):
        source, path = (build / entry["file"]).resolve(), build / entry["output"]
        if source not in files:
            continue
        if not path.exists():
            unbuilt.add(source)
            continue
        listing = subprocess.run(["nm", "--extern-only", "--portability", path], check=True,
                                 capture_output=True, text=True).stdout
        symbols = [line.split()[:2] for line in listing.splitlines()]
        objects.append(Object(source, path.parent, {name for name, kind in symbols if kind != "U"},
                              {name for name, kind in symbols if kind == "U"}))
    # Some files are also part of a target that is built only on request.
    if unbuilt := unbuilt - {each.source for each in objects}:
        sys.exit(f"{min(unbuilt)} has not been compiled: build everything first")
    return objects


def symbol_edges(objects):
    """As in a link, a definition in the same program comes before one in a library."""
    definers = collections.defaultdict(list)
    for each in objects:
        for name in each.defined:
            definers[name].append(each)
    for user in objects:
        for name in sorted(user.undefined):
            beside = [each for each in definers[name] if each.target == user.target]
            in_libraries = [each for each in definers[name] if each.target.name.endswith(".a.p")]
            for definer in beside or in_libraries:
                yield user.source, definer.source, f"uses {name}"


def find_modules(files, objects):
    """Maps each file to the set of files that form its module."""
    modules = {file: frozenset([file]) for file in files}
    for header in (file for file in files if file.suffix == ".h"):
        names = declared_in(header)
        members = [each.source for each in objects if each.source.parent == header.parent and
                   (each.source.stem == header.stem or each.defined & names)]
        joined = modules[header].union(*(modules[member] for member in members))
        modules.update(dict.fromkeys(joined, joined))
    return modules


def cycles(edges, group_of):
    """Yields cycles among the groups, as lists of edges, until the rest of the graph has none."""
    graph = collections.defaultdict(dict)
    for edge in edges:
        if group_of(edge[0]) != group_of(edge[1]):
            graph[group_of(edge[0])].setdefault(group_of(edge[1]), edge)
    while True:
        try:
            graphlib.TopologicalSorter(graph).prepare()
            return
        except graphlib.CycleError as error:
            groups = error.args[1][::-1]
        yield [graph[user].pop(used) for user, used in zip(groups, groups[1:])]


def main(source, build):
    top = pathlib.Path(source).resolve()
    files = dict.fromkeys(sorted(file for root in ROOTS for file in (top / root).rglob("*.[ch]")))
    objects = read_objects(pathlib.Path(build).resolve(), files)
    if not objects:
        sys.exit(f"{build} is not a build of {source}")
    edges = [*include_edges(top, files), *symbol_edges(objects)]
    modules = find_modules(files, objects)
    status = 0
    for kind, group_of in ("modules", modules.get), ("folders", lambda file: file.parent):
        for cycle in cycles(edges, group_of):
            status = 1
            print(f"A cycle among {len(cycle)} {kind}:")
            for user, used, how in cycle:
                print(f"  {user.relative_to(top)} {how} ({used.relative_to(top)})")
    print(f"{len(files)} files, {len(set(modules.values()))} modules, {len(edges)} dependencies")
    return status


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
