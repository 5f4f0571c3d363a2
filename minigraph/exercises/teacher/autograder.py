"""Gradescope's autograder: the zip file to upload, and the program that it runs there."""

import importlib
import json
import shlex
import sys
import tempfile
import zipfile
from collections.abc import Sequence
from pathlib import Path

from ..catalog import EXTRA_VARIABLE, GRADERS, Exercise, course, select
from ..runner.pool import Pool
from .gradebook import graded
from .intake import take_in

SETUP = """#!/usr/bin/env bash
set -euo pipefail
python=python3
if ! python3 -c 'import ensurepip, sys; sys.exit(sys.version_info < (3, 11))'; then
    apt-get update && apt-get install -y python3.11 python3.11-venv  # the default image has 3.10
    python=python3.11
fi
$python -m venv /autograder/venv
/autograder/venv/bin/pip install --no-cache-dir 'numpy>=2.1' 'scipy>=1.15' graphviz
"""
RUN = """#!/usr/bin/env bash
ulimit -d 450000  # a file that would fill the 768 MB gets a MemoryError, and the rest go on
export OPENBLAS_NUM_THREADS=1 PYTHONPATH=/autograder/source {variable}=/autograder/source/{graders}
/autograder/venv/bin/python -Pm {module} /autograder/submission /autograder/results {names}
"""


def write_autograder(path: Path, exercises: Sequence[Exercise]) -> None:
    """Zip the two scripts, the teacher's own exercises, and this package, which is not on PyPI."""
    names = shlex.join(each.name for each in exercises)
    run = RUN.format(variable=EXTRA_VARIABLE, graders=GRADERS, module=__name__, names=names)
    packages = ("minigraph", "minigraph.models")  # in a checkout they lie side by side
    folders = {x.replace(".", "/"): Path(importlib.import_module(x).__path__[0]) for x in packages}
    folders |= {f"{GRADERS}/{each.name}": each.folder for each in exercises if not each.is_built_in}
    files = {
        f"{name}/{file.relative_to(folder).as_posix()}": file
        for name, folder in folders.items()
        for file in folder.rglob("*")
        if file.is_file() and file.suffix != ".pyc" and file.name != "solution.py"
    }
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        for name, text in {
            "setup.sh": SETUP,
            "run_autograder": run,
            f"{GRADERS}/.keep": "",
        }.items():
            entry = zipfile.ZipInfo(name)
            entry.create_system, entry.external_attr = 3, 0o100755 << 16  # executable, on Unix
            archive.writestr(entry, text)
        for name, file in files.items():
            archive.write(file, name)


def main(folder: str, results: str, *names: str) -> None:
    """Grade one student's folder, and write results.json into another."""
    exercises = select(names, course())
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch, Pool() as pool:
        (submission,) = take_in([folder], Path(scratch), by_platform=False)
        submission.search(exercises, course())
        (row,) = graded([submission], pool)
    tests = []
    for each in exercises:
        result, missing = row.results.get(each), f"No answer was graded. Hand in {each.file}."
        output = "\n".join([missing, *row.notes]) if result is None else result.message
        mark = {
            "score": int(bool(result)),
            "max_score": 1,
            "status": "passed" if result else "failed",
        }
        tests.append({"name": each.name, **mark, "output": output, "output_format": "text"})
    report = {"output": "\n".join(row.notes), "output_format": "text", "tests": tests}
    Path(results).mkdir(exist_ok=True)
    Path(results, "results.json").write_text(json.dumps(report, indent=1))


if __name__ == "__main__":
    main(*sys.argv[1:])
