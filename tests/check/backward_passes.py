"""Backward passes in many styles, each with typical slips, to measure how well lines are named.

A line that ends in `#! TEXT` is right, and TEXT is a slip that takes its place in one run. A
report is right if it names that line, or another that writes the same variable in that function.
Run this file for the rates: `python backward_passes.py`.
"""

import re
import runpy
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

PROGRAMS = Path(__file__).with_name("programs")
HEAD = "import math\nimport numpy as np\nimport minigraph as mg\nrng = np.random.default_rng({})\n"


def programs(name):
    """The programs in one file, by title."""
    parts = re.split(r"^### (.*)\n", (PROGRAMS / f"{name}.txt").read_text("utf-8"), flags=re.M)
    return dict(zip(parts[1::2], parts[2::2], strict=True))


def versions(program, seed=0):
    """The right program and then each wrong one, with the numbers of the lines to blame."""
    rows = [row.split("  #! ") for row in (HEAD.format(seed) + program).splitlines()]
    lines = [row[0] for row in rows]
    yield lines, set()
    owners = [sum("def " in line for line in lines[: i + 1]) for i in range(len(lines))]
    for i, (line, *slips) in enumerate(rows):
        for slip in slips:
            changed = [*lines[:i], re.match(" *", line)[0] + slip, *lines[i + 1 :]]
            target = re.escape(re.match(r"[\w.]+(\[['\"].*?\])?", slip)[0])
            writes = re.compile(rf"\s*{target}(\[.*\])? *[-+*/]?= ").match
            same = [n for n, text in enumerate(changed) if writes(text) and owners[n] == owners[i]]
            yield changed, {n + 1 for n in (i, *same)}


def report_of(lines, folder):
    path = Path(folder, f"homework{len(list(Path(folder).iterdir()))}.py")
    path.write_text("\n".join(lines), "utf-8")
    return runpy.run_path(str(path))["check"]()


def outcome(report, guilty):
    if report.verdict != ("fail" if guilty else "pass"):
        return "wrong verdict"
    if not guilty:
        return "right program"
    if report.line is None:
        return "not named"
    return "named" if report.line.number in guilty else "misnamed"


if __name__ == "__main__":
    for name in sys.argv[1:] or ["development", "held_out"]:
        counts, slowest = Counter(), 0
        for title, program in programs(name).items():
            for k, (lines, guilty) in enumerate(versions(program)):
                with tempfile.TemporaryDirectory(prefix=f"{k}") as folder:
                    start = time.process_time()
                    report = report_of(lines, folder)
                    slowest = max(slowest, time.process_time() - start)
                counts[result := outcome(report, guilty)] += 1
                if result not in ("named", "right program"):
                    print(f"{result}: {title}, version {k}: {sorted(guilty)}, {report.line}")
        print(name, dict(counts), f"slowest check {slowest:.1f} s")
