# SPDX-License-Identifier: BSD-3-Clause
"""lib/version.map names every public function, and its released node is as it was released."""
import re
import unittest
from xml.etree import ElementTree

from installed import BUILD, SOURCE, run
from released import ABI


def without_comments(text):
    return re.sub(r"/\*.*?\*/", "", text, flags=re.S)


def mapped():
    """Each (function, node) of the map. A wildcard comes out as a function that does not exist."""
    text = without_comments((SOURCE / "lib/version.map").read_text())
    return sorted((name, node) for node, body in re.findall(r"([\w.]+) \{(.*?)\}", text, re.S)
                  for name in re.findall(r"([^\s:;]+);", body.partition("local:")[0]))


class Symbols(unittest.TestCase):
    maxDiff = None

    def test_the_map_names_each_public_function_once(self):
        text = without_comments("".join(h.read_text() for h in SOURCE.glob("lib/include/*.h")))
        declared = set(re.findall(r"^(?!typedef|static)\w[\w ]*[ *](o2_\w+)\(", text, re.M))
        self.assertCountEqual(declared, [name for name, _ in mapped()])

    def test_the_library_exports_what_the_map_names(self):
        listing = run("nm", "-D", "--defined-only", BUILD / "lib/libo2pmd.so")
        self.assertCountEqual(re.findall(r" [^A] (\w+)@@(\S+)", listing), mapped())

    def test_the_released_node_is_unchanged(self):
        released = [(symbol.get("name"), symbol.get("version"))
                    for symbol in ElementTree.parse(ABI).iter("elf-symbol")]
        nodes = {node for _, node in released}
        self.assertEqual(nodes, {"O2PMD_0"})
        self.assertCountEqual(released, [entry for entry in mapped() if entry[1] in nodes])


if __name__ == "__main__":
    unittest.main()
