# SPDX-License-Identifier: BSD-3-Clause
"""Reads the manual: its pages, their prose and their fenced blocks."""
import dataclasses
import re
import textwrap

from installed import SOURCE

FENCE = re.compile(r"^ *```([^\n]*)\n(.*?)^ *```$", re.M | re.S)


@dataclasses.dataclass
class Block:
    language: str
    marks: dict  # "```c file=x.c" has {"file": "x.c"}, and "```sh test" has {"test": ""}
    text: str


def pages():
    return sorted([*SOURCE.glob("README.md"), *SOURCE.glob("doc/*.md")])


def prose(page):
    return FENCE.sub("", page.read_text())


def blocks(page):
    for info, text in FENCE.findall(page.read_text()):
        language, *marks = info.split() or [""]
        yield Block(language, dict(mark.partition("=")[::2] for mark in marks),
                    textwrap.dedent(text))
