#!/usr/bin/env python3
# SPDX-License-Identifier: BSD-3-Clause
"""Shows that rpc-sim can fail. Each mutant is lib/rpc with one safeguard removed, and must be caught.

The mutated file is compiled apart and linked ahead of the library, so the build is left alone.
"""
import os
import pathlib
import shlex
import subprocess
import sys
import tempfile

SOURCE = pathlib.Path(__file__).resolve().parents[2]
BUILD = pathlib.Path(os.environ.get("O2_BUILD", SOURCE / "build")).resolve()
SEEDS = 20000

# What goes wrong, the file, the text to replace, and its replacement.
MUTANTS = [
    ("a repeated request runs again", "request.c",
     "(id) - slot->sequence) > 0", "(id) - slot->sequence) >= 0"),
    ("a restarted server reuses its handles", "rpc.c",
     "rq->next_serial = random_next(&rq->random);", ""),
    ("a call that may have run goes to the restarted server", "call.c",
     "if (call->progress.copies == 0)\n\t\tstatus", "if (true)\n\t\tstatus"),
    ("every failed send counts as unsent", "session.c",
     "(tx->fault & O2_FAULT_UNSENT) != 0", "true"),
    ("a reply matches whichever call has its slot", "call.c",
     "session->slots[index].id == id ?", "(uint32_t)session->slots[index].id == (uint32_t)id ?"),
    ("a lost request is not sent again", "session.c", "kind == RPC_MISSING &&", "false &&"),
    ("a call completes while its pieces move", "piece.c", "call->pieces++;", ""),
    ("bulk addresses are used again", "call.c", "rq->next_bulk_address += pub->bulk.length;", ""),
    ("a deadline waits for the next ASK", "session.c",
     "return RTE_MIN(call->deadline, call->contacted + wait);", "return call->contacted + wait;"),
]


def command_for(target):
    lines = subprocess.check_output(["ninja", "-C", BUILD, "-t", "commands", "-s", target], text=True)
    return shlex.split(lines.splitlines()[-1])


def replaced(command, option, value):
    return [value if before == option else word for before, word in zip([""] + command, command)]


def build(scratch, name, old, new):
    text = (SOURCE / "lib/rpc" / name).read_text()
    if text.count(old) != 1:
        sys.exit(f"lib/rpc/{name} no longer holds this once: {old}")
    source, compiled, program = (f"{scratch}/mutant{suffix}" for suffix in (".c", ".o", ""))
    pathlib.Path(source).write_text(text.replace(old, new))
    command = command_for(f"lib/libo2pmd-internal.a.p/rpc_{name}.o")
    for option, value in ("-c", source), ("-o", compiled), ("-MF", f"{scratch}/mutant.d"):
        command = replaced(command, option, value)
    subprocess.check_call([*command, "-w", f"-I{SOURCE}/lib/rpc"], cwd=BUILD)
    command = replaced(command_for("tests/rpc/rpc-sim"), "-o", program)
    command.insert(command.index("-o"), compiled)
    subprocess.check_call(command, cwd=BUILD)
    return program


def main():
    survivors = 0
    for fault, *change in MUTANTS:
        with tempfile.TemporaryDirectory() as scratch:
            run = subprocess.run([build(scratch, *change), "1", str(SEEDS)], capture_output=True,
                                 text=True)
        caught = run.returncode == 1 and "fails at" in run.stderr
        survivors += not caught
        verdict = run.stderr.splitlines()[-1] if caught else f"NOT CAUGHT: exit {run.returncode}"
        print(f"{fault}: {verdict}", flush=True)
    return int(survivors != 0)


if __name__ == "__main__":
    sys.exit(main())
