"""A process that loads NumPy once, and forks a child to grade each file. See `pool`.

It reads jobs from standard input, one line of JSON each. Where there is no fork, as on Windows,
it does the first job itself and ends.
"""

import faulthandler
import gc
import importlib
import json
import os
import sys
import sysconfig
import traceback
from dataclasses import asdict, replace
from pathlib import Path
from typing import NoReturn

import minigraph as mg

from ..catalog import REQUIRED, Exercise
from .judge import judge_file

FOLDERS = *map(sysconfig.get_path, ("stdlib", "purelib", "platlib")), os.path.dirname(mg.__file__)
LIBRARIES = [os.path.join(folder, "") for folder in FOLDERS]


def main() -> None:
    """After each job, print the marker that was given as an argument, and the child's exit code."""
    jobs = os.fdopen(os.dup(0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)  # input() must not read the next job
    for name in ("numpy.random", "numpy.ma"):  # once here, and not in every child
        importlib.import_module(name)
    gc.freeze()  # a collection in a child would copy every page of memory
    for line in jobs:
        if not (hasattr(os, "fork") and (child := os.fork())):
            _do_and_exit(**json.loads(line))
        print(sys.argv[1], os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))


def _do_and_exit(folder: str, file: str, scratch: str, seconds: float, lines: bool) -> NoReturn:
    """Leave a result in the scratch folder, or else the stack at the moment of death."""
    try:
        path, exercise = Path(file), Exercise(Path(folder))
        stack = Path(scratch, "stack").open("w")  # noqa: SIM115
        # Its timer is a C thread, which also stops a loop that never lets Python run.
        faulthandler.dump_traceback_later(seconds, exit=True, file=stack)
        faulthandler.enable(stack)
        os.chdir(path.parent)
        sys.argv = [file]
        sys.path.append(str(path.parent))  # last, so that a student's random.py cannot break NumPy
        sys.dont_write_bytecode = True
        opened: list[str] = []  # imports too
        sys.addaudithook(lambda event, args: opened.append(str(args[0])) if event == "open" else 0)
        result = judge_file(exercise, path, lines)
        known = (*LIBRARIES, file, *(os.path.join(folder, part) for part in REQUIRED), "<")
        result = replace(result, self_contained=all(name.startswith(known) for name in opened))
        Path(scratch, "result").write_text(json.dumps(asdict(result)))
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(1)  # without waiting for threads that the student started


if __name__ == "__main__":
    main()
