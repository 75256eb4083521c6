#!/usr/bin/env python3
# SPDX-License-Identifier: BSD-3-Clause
"""Checks the mlx5 data path's barriers on every path through its x86-64 and arm64 machine code.

No model can show that a fence is missing. So this compiles the data path, finds the accesses that
matter by their source lines, and follows the branches between them. It then removes each barrier
from the source in turn, to show that the check would notice.

Usage: test_barriers.py COMPILER_FLAG...
"""

import re
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path

DRIVER = Path(__file__).resolve().parents[2] / "drivers/mlx5"
SOURCES = ["send.c", "receive.c", "poll.c"]
ARM64_HEADERS = Path("/usr/aarch64-linux-gnu/include")
BARRIER_CALL = re.compile(r"^\s+mlx5_\w+_barrier\(\);$")

# An access is (kind, a pattern in its source line).
RECORD = ("store", r"record(\[\w+\])? = ")
REGISTER = ("store", r"\(volatile mlx5_word\w* \*\)reg")
SEND_WQE = ("store", r"wqe\[FLAGS_OFFSET\] \|=")
RECV_WQE = ("store", r"->addr += ")
OWNER_BIT = ("load", r"const volatile uint8_t \*\)&cqe->op_own|volatile mlx5_word \*\)&cqe")
CQE_BODY = ("load", r"be32toh\(cqe->(byte_cnt|sop_drop_qpn)\)")
LENGTH = ("load", r"be32toh\(cqe->byte_cnt\)")
RETURN = ("return", "")

# Every path from the first access to the second must pass one of the fences.
RULES = {
    "x86_64": [
        (RECORD, REGISTER, {"sfence"}),
        (REGISTER, RETURN, {"sfence"}),
    ],
    "aarch64": [
        (SEND_WQE, RECORD, {"dmb oshst"}),
        (RECV_WQE, RECORD, {"dmb osh"}),
        (RECORD, REGISTER, {"dsb st"}),
        (REGISTER, RETURN, {"dsb st"}),
        (OWNER_BIT, CQE_BODY, {"dmb oshld", "dmb osh"}),
        (LENGTH, RECORD, {"dmb osh"}),
    ],
}


@dataclass
class Instruction:
    text: str
    source: str
    target: int | None  # of a branch within the function

    @property
    def kind(self):
        if re.match(r"ret", self.text):
            return "return"
        if re.match(r"st[urp]|mov\w* .*\)$", self.text):
            return "store"
        return "load" if re.match(r"ld[urp]", self.text) else "other"

    def is_a(self, access):
        return self.kind == access[0] and re.search(access[1], self.source)


@cache
def lines_of(path):
    return Path(path).read_text().splitlines() if Path(path).exists() else []


def disassemble(source, architecture, flags):
    """Returns the file's instructions by address."""
    output = source.with_suffix(f".{architecture}.o")
    target = [f"--target={architecture}-linux-gnu"]
    if architecture == "aarch64":
        target += ["-isystem", ARM64_HEADERS, "-idirafter", "/usr/include"]
    subprocess.run(["clang", *target, *flags, "-O2", "-g", "-c", source, "-o", output], check=True)
    listing = subprocess.check_output(["llvm-objdump", "-dl", "--no-show-raw-insn", output], text=True)
    code, line = {}, ""
    for row in listing.splitlines():
        if place := re.match(r"; (/.*):(\d+)", row):
            line = "".join(lines_of(place[1])[int(place[2]) - 1 : int(place[2])])
        elif match := re.match(r"\s+([0-9a-f]+):\s+(.*)", row):
            text = " ".join(match[2].split())
            branch = re.match(r"(?!call|bl )\S+ .*?0x([0-9a-f]+) <", text)
            code[int(match[1], 16)] = Instruction(text, line, branch and int(branch[1], 16))
    return code


def unfenced_path(code, start, goal, fences):
    following = dict(zip(code, list(code)[1:]))
    pending, seen = [following.get(start)], set()
    while pending:
        address = pending.pop()
        if address in seen or address not in code or code[address].text in fences:
            continue
        seen.add(address)
        instruction = code[address]
        if instruction.is_a(goal):
            return True
        pending.append(instruction.target)
        if not re.match(r"ret|jmp|b |br ", instruction.text):
            pending.append(following.get(address))
    return False


def broken_rules(code, architecture):
    for first, second, fences in RULES[architecture]:
        for address, instruction in code.items():
            if instruction.is_a(first) and unfenced_path(code, address, second, fences):
                yield f"{architecture}: no {'/'.join(fences)} after: {instruction.source.strip()}"


def check_as_written(flags, scratch):
    for architecture, rules in RULES.items():
        files = [disassemble(scratch / name, architecture, flags) for name in SOURCES]
        for code in files:
            yield from broken_rules(code, architecture)
        for access in {access for rule in rules for access in rule[:2]}:
            if not any(each.is_a(access) for code in files for each in code.values()):
                yield f"{architecture}: no instruction is a {access}; update the patterns"


def check_each_barrier_matters(flags, scratch):
    for name in SOURCES:
        lines = lines_of(DRIVER / name)
        for number in (n for n, line in enumerate(lines) if BARRIER_CALL.match(line)):
            mutant = scratch / f"without_{number + 1}_{name}"
            mutant.write_text("\n".join(lines[:number] + [""] + lines[number + 1 :]))
            for architecture in RULES if "register" in lines[number] else ["aarch64"]:
                if not any(broken_rules(disassemble(mutant, architecture, flags), architecture)):
                    yield f"{architecture}: removing {name}:{number + 1} goes unnoticed"


def main():
    if not (shutil.which("clang") and shutil.which("llvm-objdump") and ARM64_HEADERS.exists()):
        print("skipped: needs clang, llvm and libc6-dev-arm64-cross")
        return 77
    with tempfile.TemporaryDirectory() as scratch:
        shutil.copytree(DRIVER, scratch, dirs_exist_ok=True)
        failures = [
            *check_as_written(sys.argv[1:], Path(scratch)),
            *check_each_barrier_matters(sys.argv[1:], Path(scratch)),
        ]
    print("\n".join(sorted(set(failures))))
    return int(bool(failures))


if __name__ == "__main__":
    sys.exit(main())
