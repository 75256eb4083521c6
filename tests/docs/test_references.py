# SPDX-License-Identifier: BSD-3-Clause
"""Whatever the manual names exists: links, paths, functions, options and quoted code."""
import re
import unittest

from installed import BUILD, SOURCE, run
from pages import blocks, pages, prose


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def shell_lines(page):
    for block in blocks(page):
        if block.language == "sh":
            yield from block.text.replace("\\\n", " ").splitlines()


def squeeze(code):
    return " ".join(code.split())


class References(unittest.TestCase):
    def each(self, find, holds):
        """Fails with every thing that find() yields for a page and of which holds() is false."""
        found = [(page, thing) for page in pages() for thing in find(page)]
        self.assertTrue(found, "nothing was found to check")
        wrong = [f"{page.name}: {thing}" for page, thing in found if not holds(page, thing)]
        self.assertFalse(wrong, "\n" + "\n".join(wrong))

    def test_links_lead_somewhere(self):
        def resolves(page, link):
            path, _, anchor = link.partition("#")
            target = page.parent / path if path else page
            return target.exists() and (not anchor or anchor in anchors(target))
        self.each(lambda page: re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose(page)), resolves)

    def test_the_readme_links_every_page(self):
        readme = (SOURCE / "README.md").read_text()
        self.each(lambda page: [f"doc/{page.name}"] * (page.parent != SOURCE),
                  lambda _, link: f"({link}" in readme)

    def test_paths_exist(self):
        pattern = r"(?<![\w/.$-])((?:app|config|doc|drivers|lib|tests)/[\w/.*-]*[\w*])"
        self.each(lambda page: re.findall(pattern, page.read_text()),
                  lambda _, path: any(SOURCE.glob(path)) or (BUILD / path).exists())

    def test_functions_and_constants_exist(self):
        headers = "".join(header.read_text() for header in SOURCE.glob("lib/include/*.h"))
        names = set(re.findall(r"\w+", headers))
        self.each(lambda page: re.findall(r"\b(o2_\w+)\(", page.read_text()),
                  lambda _, name: name in names)

    def test_shell_blocks_parse(self):
        self.each(lambda page: [block.text for block in blocks(page) if block.language == "sh"],
                  lambda _, text: run("bash", "-n", input=text) == "")

    def test_tools_have_the_options_shown(self):
        tools = {"o2-testpmd": r"o2-testpmd\b.*? -- ([^|;#]*)", "o2ctl": r"o2ctl ([^|;#]*)"}
        for tool, pattern in tools.items():
            known = re.findall(r"--[\w-]+", run(BUILD / "app" / tool, "--help"))
            self.each(lambda page, pattern=pattern: [
                option for line in shell_lines(page) for rest in re.findall(pattern, line)
                for option in re.findall(r"--[\w-]+", rest)
            ], lambda _, option, known=known: option in known)

    def test_excerpts_match_their_files(self):
        self.each(lambda page: [block for block in blocks(page) if "from" in block.marks],
                  lambda _, block: squeeze(block.text) in
                  squeeze((SOURCE / block.marks["from"]).read_text()))


if __name__ == "__main__":
    unittest.main()
