# SPDX-License-Identifier: BSD-3-Clause
"""The report of a first hour on a card, in Markdown. What programs printed stays plain text."""
import re
import statistics
from collections import Counter
from datetime import datetime, timezone

from checks import FAILED, MEASURES, PASSED, SKIPPED

TOOLS = ["mlx5", "verbs", "perftest"]
TRANSCRIPT_LINES = 200
NOT_CHECKED = """These need hands or other equipment; doc/first-hour.md says how to try them:
a pulled cable, removal of the device, a Lustre peer, a GPU's memory, and loss on a congested RoCE
fabric."""


def fenced(text):
    lines = text.rstrip().splitlines()
    if len(lines) > TRANSCRIPT_LINES:
        lines[TRANSCRIPT_LINES // 2:-TRANSCRIPT_LINES // 2] = ["[...]"]
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return "\n".join([fence + "text", *lines, fence])


def table(header, rows):
    def line(cells):
        return "| " + " | ".join(re.sub(r"([\\`*_\[\]<>|&])", r"\\\1", str(cell))
                                 for cell in cells) + " |"
    return "\n".join([line(header), "|" + "---|" * len(header), *map(line, rows)])


def verdict(session):
    counts = Counter(outcome.status for outcome in session.outcomes)
    return (f"{'PASSED' if session.passed() else 'FAILED'}: {counts[PASSED]} checks passed, "
            f"{counts[FAILED]} failed and {counts[SKIPPED]} were skipped.")


def figure_row(session, measure):
    samples = {tool: session.samples.get((measure.name, tool)) for tool in TOOLS}
    medians = {tool: statistics.median(values) for tool, values in samples.items() if values}
    cells = [f"{medians[tool]:.3g} ({min(values):.3g} to {max(values):.3g})" if values else ""
             for tool, values in samples.items()]
    ours = medians.get("mlx5", medians.get("verbs"))
    ratios = [(medians.get("mlx5"), medians.get("verbs")), (ours, medians.get("perftest"))]
    return [measure.name, *cells, *(f"{a / b:.2f}" if a and b else "" for a, b in ratios)]


def figures(session):
    rows = [row for row in (figure_row(session, measure) for measure in MEASURES) if any(row[1:])]
    if not rows:
        return []
    rounds = max(map(len, session.samples.values()))
    return ["## Figures",
            f"Medians and ranges. Runs of each, interleaved: {rounds}. perftest sends 128 bytes, "
            "which is an 8-byte LNet PUT on the wire. The last column uses mlx5 if it ran.",
            table(["Measure", *TOOLS, "mlx5 / verbs", "o2pmd / perftest"], rows)]


def render(session, command):
    parts = ["# o2pmd: a first hour on a card", f"**{verdict(session)}**"]
    if session.stand_in:
        parts.append(f"This ran on {session.stand_in}, not on a card. Its figures describe no card.")
    if session.quick:
        parts.append("This was a quick rehearsal, too short to measure anything.")
    parts += [datetime.now(timezone.utc).strftime("Made on %Y-%m-%d at %H:%M UTC, by:"),
              fenced(command), "## Checks",
              table(["Check", "Result", "Note"], [outcome[:3] for outcome in session.outcomes]),
              NOT_CHECKED, *figures(session)]
    failures = [outcome for outcome in session.outcomes
                if outcome.status == FAILED and outcome.transcript]
    parts += ["## Failures"] * bool(failures)
    for outcome in failures:
        parts += [f"### {outcome.name}", fenced(outcome.transcript)]
    if session.counter_changes:
        parts += ["## Device counters that changed",
                  table(["Host", "Counter", "Change"], session.counter_changes)]
    return "\n\n".join([*parts, "## Hosts", *map(fenced, session.facts)]) + "\n"
