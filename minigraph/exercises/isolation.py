"""Grade each file in a process of its own, so that nothing it does can touch the others."""

import json
import os
import re
import subprocess
import sys
import tempfile
import threading
from pathlib import Path
from typing import IO

import minigraph as mg

from .catalog import Exercise
from .result import Result

TIMEOUT = 10.0  # seconds for one exercise, counted from when NumPy has loaded
START_UP = 60.0  # the most that loading may add, on a very busy machine
KEPT = 2000  # bytes of what a file prints


def grade_file(exercise: Exercise, path: Path, timeout: float = TIMEOUT) -> Result:
    """Grade the student's file at `path`."""
    if not path.exists():
        message = f"{path.name} is missing. `minigraph exercises init .` adds it."
        return Result(exercise.name, "todo", message)
    try:
        source = path.read_bytes()
    except OSError as error:
        return Result(exercise.name, "fail", f"{path.name} cannot be read: {error.strerror}.")
    if exercise.is_untouched(source):
        message = f"Not begun. Open {path.name}: it has the lesson, and says what to write."
        return Result(exercise.name, "todo", message)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name:
        scratch = Path(name)
        code, printed = _run_worker([exercise.folder, path.absolute(), scratch], path, timeout)
        if (scratch / "result").exists():
            status, message = json.loads((scratch / "result").read_text())
        else:
            status, message = "fail", _cause_of_death(scratch / "stack", path, code, timeout)
    return Result(exercise.name, status, message, printed)


def _run_worker(places: list[Path], path: Path, timeout: float) -> tuple[int, str]:
    """The worker's exit code, and the start of what it printed."""
    search = [
        str(Path(mg.__file__).parents[1]),
        *os.environ.get("PYTHONPATH", "").split(os.pathsep),
    ]
    settings = {
        "PYTHONPATH": os.pathsep.join(os.path.abspath(each) for each in search if each),
        "PYTHONIOENCODING": "utf-8:backslashreplace",
        "OPENBLAS_NUM_THREADS": "1",  # the arrays are tiny, and the cores are for other workers
        "MPLBACKEND": "agg",  # plt.show() must not wait for a window to be closed
    }
    worker = subprocess.Popen(
        [sys.executable, "-Pum", f"{__package__}.worker", *map(str, places), str(timeout)],
        cwd=path.parent,
        env=os.environ | settings,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    )
    printed = bytearray()
    reader = threading.Thread(target=_drain, args=(worker.stdout, printed), daemon=True)
    reader.start()
    try:
        worker.wait(timeout + START_UP)
    except subprocess.TimeoutExpired:
        pass  # reported like any other end without a result
    finally:
        worker.kill()
    reader.join(1)  # not for ever: a process that the student started may hold the pipe open
    more = "\n[...]" if len(printed) > KEPT else ""
    return worker.wait(), printed[:KEPT].decode(errors="replace") + more


def _drain(pipe: IO[bytes], kept: bytearray) -> None:
    """Read to the end, so that a print never blocks, and keep only the start."""
    with pipe:
        while chunk := os.read(pipe.fileno(), 1 << 16):
            if len(kept) <= KEPT:
                kept += chunk


def _cause_of_death(stack_file: Path, path: Path, code: int, timeout: float) -> str:
    if not stack_file.exists():
        return f"The grader's Python could not start (exit code {code})."
    stack = stack_file.read_text()
    line = re.search(rf'{re.escape(path.name)}", line (\d+)', stack)
    where = f" on line {line[1]}" if line else ""
    if stack.startswith("Timeout"):
        return f"Stopped{where} after {timeout:g} seconds. Is there a loop that never ends?"
    if stack:
        return f"Python crashed{where}. {stack.splitlines()[0]}."
    return (
        f"Python was ended (exit code {code}) before the check was over: "
        "by os._exit(), say, or for using up the memory."
    )
