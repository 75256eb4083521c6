# SPDX-License-Identifier: BSD-3-Clause
"""abidiff finds no change since the release but those that doc/contributing.md allows.

abidiff cannot be told that a struct may take members from `reserved`, or grow at its end. So the
members in those places are removed from both descriptions, and it compares all that is left.
"""
import copy
import platform
import subprocess
import sys
import tempfile
import unittest
from xml.etree import ElementTree

from installed import BUILD, SOURCE, run
from released import ABI

# The library allocates these, and programs only ever hold pointers to them.
MAY_GROW = {"o2_load_status", "o2_option", "o2_port_info", "o2_tx"}


def describe_library():
    return ElementTree.fromstring(run(
        "abidw", "--headers-dir", SOURCE / "lib/include", "--drop-private-types",
        "--drop-undefined-syms", "--exported-interfaces-only", "--no-corpus-path",
        "--no-comp-dir-path", "--no-elf-needed", "--no-show-locs", "--type-id-style", "hash",
        BUILD / "lib/libo2pmd.so"))


def structs(corpus, name=None):
    return [struct for struct in corpus.iter("class-decl")
            if struct.get("size-in-bits") and name in (None, struct.get("name"))]


def offset(member):
    return int(member.get("layout-offset-in-bits"))


def drop_members(struct, start, end):
    for member in struct.findall("data-member"):
        if start <= offset(member) < end:
            struct.remove(member)


def drop_allowed_changes(old, new):
    for before in structs(old):
        name, size = before.get("name"), int(before.get("size-in-bits"))
        members = before.findall("data-member")
        ends = [*map(offset, members[1:]), size]
        for member, end in zip(members, ends):
            if member.find("var-decl").get("name") == "reserved":
                for struct in before, *structs(new, name):
                    drop_members(struct, offset(member), end)
        for after in structs(new, name):
            if name in MAY_GROW and int(after.get("size-in-bits")) > size:
                drop_members(after, size, sys.maxsize)
                after.set("size-in-bits", str(size))


def differences(new):
    """What abidiff reports, or "" if programs built against the release cannot tell."""
    old = ElementTree.parse(ABI).getroot()
    drop_allowed_changes(old, new)
    with tempfile.TemporaryDirectory() as scratch:
        paths = [f"{scratch}/old", f"{scratch}/new"]
        for corpus, path in zip((old, new), paths):
            with open(path, "w", encoding="utf-8") as file:
                # abidiff knows its format by the single quotes of the first line.
                file.write(ElementTree.tostring(corpus, encoding="unicode").replace('"', "'"))
        done = subprocess.run(["abidiff", "--no-added-syms", *paths], capture_output=True,
                              text=True, check=False)
    return f"abidiff exited with {done.returncode}:\n{done.stdout}{done.stderr}" * (
        done.returncode != 0)


class Library(unittest.TestCase):
    def test_it_keeps_the_released_abi(self):
        current = describe_library()
        self.assertTrue(structs(current, "o2_tx"),
                        "the library has no debug information: configure with -Ddebug=true")
        self.assertFalse(report := differences(current), report)


class Comparison(unittest.TestCase):
    """The comparison itself, on altered copies of the release's description."""

    def setUp(self):
        self.corpus = ElementTree.parse(ABI).getroot()

    def append_member(self, name, at=None):
        """Adds 64 bits to a struct's end, or at an offset in place of its last member."""
        for struct in structs(self.corpus, name):
            size, member = int(struct.get("size-in-bits")), copy.deepcopy(struct[0])
            member.find("var-decl").set("name", "added")
            member.set("layout-offset-in-bits", str(at or size))
            if at:
                struct.remove(struct[-1])
            else:
                struct.set("size-in-bits", str(size + 64))
            struct.append(member)

    def test_a_member_may_come_from_reserved(self):
        self.append_member("o2_rx", at=576)
        self.assertEqual(differences(self.corpus), "")

    def test_a_struct_of_the_library_may_grow(self):
        self.append_member("o2_port_info")
        self.assertEqual(differences(self.corpus), "")

    def test_a_struct_of_the_caller_may_not_grow(self):
        self.append_member("o2_rx")
        self.assertIn("type size changed from 768 to 832", differences(self.corpus))

    def test_a_member_may_not_move(self):
        for struct in structs(self.corpus, "o2_tx"):
            struct[1].set("layout-offset-in-bits", "96")
        self.assertIn("offset changed from 64 to 96", differences(self.corpus))

    def test_a_function_may_not_lose_a_parameter(self):
        for function in self.corpus.iterfind(".//function-decl[@name='o2_tx_burst']"):
            function.remove(function.findall("parameter")[-1])
        self.assertRegex(differences(self.corpus), r"(?s)o2_tx_burst.*was removed")


if __name__ == "__main__":
    if platform.machine() != "x86_64":
        print(f"the release's ABI was not recorded for {platform.machine()}")
        sys.exit(77)
    unittest.main()
