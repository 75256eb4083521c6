#!/usr/bin/env python3
# SPDX-License-Identifier: BSD-3-Clause
"""Rewrites the table of options in doc/configuration.md: options_table.py build/app/o2ctl"""
import json
import subprocess
import sys
from pathlib import Path

PAGE = Path(__file__).resolve().parents[2] / "doc/configuration.md"
HEAD = "| Option | Values | Default | Meaning |\n|---|---|---|---|\n"


def current_page(o2ctl):
    """The page as it should be. The table is its last part."""
    options = json.loads(subprocess.check_output([o2ctl, "config", "options", "--json"]))
    rows = []
    for name, option in options.items():
        values = option["values"].replace("|", "\\|")
        default = f"`{option['default']}`" if option["default"] else ""
        rows.append(f"| `{name}` | `{values}` | {default} | {option['help']} |\n")
    return PAGE.read_text().partition(HEAD)[0] + HEAD + "".join(rows)


if __name__ == "__main__":
    PAGE.write_text(current_page(sys.argv[1]))
